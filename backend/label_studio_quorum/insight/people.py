"""Each annotator's work, trust, confusions and flags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose
from label_studio_quorum.core.trust import Signal
from label_studio_quorum.insight.flags import Flag, answer_flag, speed_flag
from label_studio_quorum.insight.history import Checkpoint, TrustPoint, trust_over_time
from label_studio_quorum.insight.moment import Moment, tally
from label_studio_quorum.insight.weights import Weighed

MATRIX_LABELS = 12
"""Up to this many labels, a person's whole confusion matrix is kept. Beyond, as many of their commonest mistakes."""


@dataclass(frozen=True)
class Timings:
    """How long answers took, oldest first. Each array has shape (answers,)."""

    annotator: IntArray
    seconds: FloatArray
    clip_seconds: FloatArray
    """NaN where the clip was not measured."""


@dataclass(frozen=True)
class Confusion:
    others: str
    answer: str
    count: int
    of: int
    """Their answers on all tasks to which the others gave that label."""


@dataclass(frozen=True)
class Person:
    number: int
    name: str
    expert: bool
    votes: int
    """All answers, checks included."""
    votes_by_purpose: dict[str, int]
    seconds: float | None
    """The median time of an answer."""
    trust: float
    low: float | None
    high: float | None
    carries_weight: bool
    difficulty: float
    """Above 1 where others also slip more than usual on their tasks. `trust` allows for it."""
    repeats: Signal
    controls: Signal
    agreement: Signal
    flags: tuple[Flag, ...]
    confusions: tuple[Confusion, ...]
    history: tuple[TrustPoint, ...]


def people_of(
    moment: Moment, weighed: Weighed, names: Sequence[str], timings: Timings, checkpoints: Sequence[Checkpoint]
) -> tuple[Person, ...]:
    """Those who have voted, the most trusted first. The last checkpoint is the present."""
    votes, people = moment.snapshot.votes, []
    groups = zip(_each(votes.annotator, moment.annotators), _each(timings.annotator, moment.annotators), strict=True)
    for number, (own, timed) in enumerate(groups):
        if not len(own):
            continue
        trust, now = moment.trust[number], checkpoints[-1].trust[number]
        label, others = votes.label[own], weighed.others[own]
        flags = (
            answer_flag(moment, own, others),
            speed_flag(timings.seconds[timed], timings.clip_seconds[timed]),
        )
        people.append(
            Person(
                number=number,
                name=names[number],
                expert=bool(votes.expert[own].all()),
                votes=len(own),
                votes_by_purpose=tally(votes.purpose[own], Purpose),
                seconds=usual_seconds(timings.seconds[timed]),
                trust=now.trust,
                low=now.low,
                high=now.high,
                carries_weight=trust.carries_weight,
                difficulty=trust.difficulty,
                repeats=trust.repeats,
                controls=trust.controls,
                agreement=trust.agreement,
                flags=tuple(filter(None, flags)),
                confusions=_confusions(moment, label[others != NO_LABEL], others[others != NO_LABEL]),
                history=trust_over_time(checkpoints, number),
            )
        )
    return tuple(sorted(people, key=lambda person: -person.trust))


def usual_seconds(seconds: FloatArray) -> float | None:
    """The median, since a tab left open over lunch counts as work. Imported answers have no time, or a time of 0."""
    known = seconds[seconds > 0]
    return float(np.median(known)) if len(known) else None


def _each(annotator: IntArray, annotators: int) -> list[IntArray]:
    """Each annotator's positions in the array, in order."""
    order = np.argsort(annotator, kind="stable")
    return np.split(order, np.searchsorted(annotator[order], np.arange(1, annotators + 1)))[:annotators]


def _confusions(moment: Moment, label: IntArray, others: IntArray) -> tuple[Confusion, ...]:
    names, band = moment.bands.names, moment.bands.of_label
    cells, counts = np.unique(band[others] * len(names) + band[label], return_counts=True)
    row, column = np.divmod(cells, len(names))
    totals, kept = np.bincount(band[others]), np.argsort(-counts, kind="stable")
    if len(names) > MATRIX_LABELS:
        kept = kept[row[kept] != column[kept]][:MATRIX_LABELS]
    return tuple(Confusion(names[row[at]], names[column[at]], int(counts[at]), int(totals[row[at]])) for at in kept)
