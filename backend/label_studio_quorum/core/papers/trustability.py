"""Hantke's trust score, equations 5 to 8: three parts that each answer moves by a fixed step."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.papers.voting import FULL, middles
from label_studio_quorum.core.scale import Scale, alike, scale_of
from label_studio_quorum.core.snapshot import Purpose, Snapshot, Votes
from label_studio_quorum.core.trust import AnnotatorTrust, Signal
from label_studio_quorum.core.votes import on_task, own_vote, real_labels
from label_studio_quorum.settings import Settings

PART = FULL / 3
"""Each part starts at this, its highest value."""


@dataclass(frozen=True)
class Marks:
    """For each answer: 1 where it raises that part, -1 where it lowers it, and 0 where it says nothing."""

    consistency: IntArray
    """Equation 6: a repeat, against the annotator's first answer."""
    accuracy: IntArray
    """Equation 7: any other answer, against the majority or the median of those that others gave before it."""
    control: IntArray
    """Equation 8: a decoy. This part never recovers."""


def marks(votes: Votes, real: BoolArray, scale: Scale | None) -> Marks:
    own = own_vote(votes)
    repeat = (votes.purpose == Purpose.REPEAT) & (own >= 0)
    # An expert's answer is final, so it outnumbers everyone else.
    count = np.where(on_task(votes) & real[votes.label], np.where(votes.expert, len(votes), 1), 0)
    for_it = _before(votes.task * len(real) + votes.label, count, np.add)
    for_any = _before(votes.task, for_it + count, np.maximum)
    compared = (for_any > 0) & (on_task(votes) | (own < 0))
    agrees = _near_the_median(votes, count, scale) if scale else for_it == for_any
    return Marks(
        consistency=np.where(alike(scale, votes.label, votes.label[own]), 1, -1) * repeat,
        accuracy=np.where(agrees, 1, -1) * compared,
        control=np.where(real[votes.label], 0, -1),
    )


def trustability(
    votes: Votes, real: BoolArray, annotators: int, step: float, scale: Scale | None = None
) -> tuple[FloatArray, FloatArray]:
    """Equation 5: the annotator's score just before each answer, and each annotator's score now."""
    found, change = marks(votes, real, scale), np.zeros(len(votes))
    order = np.argsort(votes.annotator, kind="stable")
    for part in (found.consistency, found.accuracy, found.control):
        moving = order[part[order] != 0]
        for own in np.split(moving, np.flatnonzero(np.diff(votes.annotator[moving])) + 1):
            path = accumulate((step * part[own]).tolist(), _moved, initial=PART)
            change[own] += np.diff(list(path))
    now = FULL + np.bincount(votes.annotator, change, annotators)
    # Rounding undoes the drift of the running sums, which could leave a full score just short of a level.
    return np.round(FULL + _before(votes.annotator, change, np.add), 6), np.round(now, 6)


def trust_report(snapshot: Snapshot, settings: Settings) -> tuple[AnnotatorTrust, ...]:
    """`controls` are the paper's: the answers that kept clear of a decoy."""
    votes, real, annotators = snapshot.votes, real_labels(snapshot, settings), len(snapshot.last_active)
    scale = scale_of(snapshot, settings)
    found, score = marks(votes, real, scale), trustability(votes, real, annotators, settings.trust_step, scale)[1]

    def signals(part: IntArray) -> list[Signal]:
        counts = np.bincount(votes.annotator[part != 0], minlength=annotators).tolist()
        passes = np.bincount(votes.annotator[part > 0], minlength=annotators).tolist()
        return [Signal(passed / count if count else None, count) for passed, count in zip(passes, counts, strict=True)]

    repeats, agreement = signals(found.consistency), signals(found.accuracy)
    controls = signals((2 * found.control + 1) * (not real.all()))
    work = np.bincount(votes.annotator, minlength=annotators)
    weighted = settings.recipe.voting == "trust_weighted"
    return tuple(
        AnnotatorTrust(
            score=float(score[number]),
            repeats=repeats[number],
            controls=controls[number],
            agreement=agreement[number],
            votes=int(work[number]),
            carries_weight=not weighted or bool(score[number] + settings.anti_trust_weight > 0),
        )
        for number in range(annotators)
    )


def _near_the_median(votes: Votes, count: IntArray, scale: Scale) -> BoolArray:
    """Of the earlier votes on its task. As with a tie, anything between two middle votes agrees."""
    counted = np.flatnonzero(count)
    counted = counted[np.argsort(votes.task[counted], kind="stable")]
    earlier = _before(votes.task, np.sign(count), np.add).astype(np.int64)
    # One row for each pair of an answer and an earlier vote.
    answer = np.repeat(np.arange(len(votes)), earlier)
    start = np.searchsorted(votes.task[counted], votes.task) - (np.cumsum(earlier) - earlier)
    other = counted[start[answer] + np.arange(len(answer))]
    value = scale.values[votes.label]
    lower, upper = middles(answer, value[other], count[other].astype(np.float64), len(votes))
    return alike(scale, votes.label, scale.nearest(np.clip(value, lower, upper)))


def _moved(part: float, by: float) -> float:
    return min(max(part + by, 0.0), PART)


def _before(group: IntArray, values: IntArray | FloatArray, combine: np.ufunc) -> FloatArray:
    """The sum or the maximum of the earlier values in each one's group, or 0 for a group's first."""
    order = np.argsort(group, kind="stable")
    first = np.diff(group[order], prepend=-1) != 0
    earlier, number = np.where(first, 0.0, np.roll(values[order], 1)), np.cumsum(first) - 1
    if combine is np.maximum:
        # Lifting each group above those before it makes one running maximum start afresh in each.
        earlier += number * (earlier.max(initial=0) + 1)
    running, result = combine.accumulate(earlier), np.empty(len(group))
    result[order] = running - running[first][number]
    return result
