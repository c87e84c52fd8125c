"""Why an annotator's recent work should be looked at."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.insight.moment import Moment

RECENT = 40
"""Answers that a flag rests on, so that it comes and goes as someone's work changes."""
FEWEST = 12
SAME_SHARE = 0.9
OTHERS_SHARE = 0.6
NEAR_CHANCE = 0.25
"""Of the way from chance to perfect agreement."""
TIMED, FEWEST_TIMED = 20, 8


@dataclass(frozen=True)
class Flag:
    kind: Literal["random", "one_answer", "low_trust", "too_fast"]
    reason: str


def answer_flag(moment: Moment, own: IntArray, others: IntArray) -> Flag | None:
    """`own` are one annotator's votes, oldest first, and `others` what each of those tasks has without them."""
    votes = moment.snapshot.votes
    label, written_off = votes.label[own], not moment.carries_weight[votes.annotator[own[0]]]
    if flag := _one_answer(moment, own[-RECENT:], others[-RECENT:], written_off):
        return flag
    compared = np.flatnonzero(others != NO_LABEL)[-RECENT:]
    label, others, count = label[compared], others[compared], len(compared)
    if count < FEWEST and not written_off:
        return None
    matches = int(moment.close[label, others].sum())
    by_chance = float(moment.close[np.ix_(label, others)].sum() / max(count, 1))
    # The default method has weighed all the evidence. The papers write nobody off, so a test stands in.
    halfway = (1 + by_chance / max(count, 1)) / 2
    doubted = written_off or (moment.settings.method != "quorum" and bdtr(matches, count, halfway) < 0.01)
    if doubted and matches - by_chance < NEAR_CHANCE * (count - by_chance):
        return Flag(
            "random",
            f"{matches} of their last {count} comparable answers match the others. "
            f"Clicking at random would match about {by_chance:.0f}.",
        )
    if written_off:
        return Flag("low_trust", "Their recent answers fail too many checks and comparisons to carry weight.")
    return None


def speed_flag(seconds: FloatArray, clip_seconds: FloatArray) -> Flag | None:
    """For one annotator's answers, oldest first. A time that is not known is NaN."""
    timed = np.flatnonzero((seconds > 0) & (clip_seconds > 0))[-TIMED:]
    seconds, clip_seconds = seconds[timed], clip_seconds[timed]
    early = seconds < clip_seconds
    if len(timed) < FEWEST_TIMED or early.mean() <= 0.5:
        return None
    return Flag(
        "too_fast",
        f"{early.sum()} of their last {len(timed)} timed answers came before the clip could end: "
        f"typically {np.median(seconds[early]):.1f} s for a clip of {np.median(clip_seconds[early]):.1f} s.",
    )


def _one_answer(moment: Moment, own: IntArray, others: IntArray, written_off: bool) -> Flag | None:
    votes = moment.snapshot.votes
    label = votes.label[own]
    favourite = int(np.bincount(label).argmax())
    same = label == favourite
    if len(label) < FEWEST or same.mean() < SAME_SHARE:
        return None
    # A run of one label may be what the queue served. Then others say the same of these tasks, or of theirs meanwhile.
    said = others[same & (others != NO_LABEL)]
    if len(said) < FEWEST:
        meanwhile = slice(own[0], own[-1])
        said = np.append(said, votes.label[meanwhile][votes.annotator[meanwhile] != votes.annotator[own[0]]])
    if not written_off and (len(said) < FEWEST or moment.close[favourite, said].mean() > OTHERS_SHARE):
        return None
    name = moment.names[favourite]
    return Flag("one_answer", f"{same.sum()} of their last {len(label)} answers were “{name}”.")
