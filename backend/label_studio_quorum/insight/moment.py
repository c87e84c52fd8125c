"""A project as one decision left it: what every figure is worked out from."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.methods import Model, trust_report
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.scale import Scale, best_label, chance_of, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot
from label_studio_quorum.core.state import State
from label_studio_quorum.core.trust import AnnotatorTrust
from label_studio_quorum.core.votes import answers_by_task, real_labels
from label_studio_quorum.settings import Settings

NOT_QUEUED = -1
MAX_BANDS = 11
"""A scale from 0 to 10 keeps its points."""


def ranks(queue: IntArray, tasks: int) -> IntArray:
    """Each task's place in the queue, or `NOT_QUEUED`."""
    rank = np.full(tasks, NOT_QUEUED)
    rank[queue] = np.arange(len(queue))
    return rank


def tally(values: IntArray, kinds: type[IntEnum]) -> dict[str, int]:
    """How many there are of each kind, by its name in lower case."""
    return {kind.name.lower(): int(np.count_nonzero(values == kind.value)) for kind in kinds}


@dataclass(frozen=True)
class Opinion:
    """The model's view of every task, from features alone. Arrays have shape (tasks,) unless they say otherwise."""

    distribution: FloatArray
    """Shape (tasks, labels). Zeros where it has none."""
    label: IntArray
    chance: FloatArray


@dataclass(frozen=True)
class Bands:
    """The labels as a table shows them. A fine scale is cut into ranges, and anything else stays as it is."""

    names: tuple[str, ...]
    of_label: IntArray

    def summed(self, distribution: FloatArray) -> FloatArray:
        return np.add.reduceat(distribution, np.flatnonzero(np.diff(self.of_label, prepend=-1)), axis=1)


@dataclass(frozen=True)
class Moment:
    snapshot: Snapshot
    model: Model
    state: State
    plan: Plan
    settings: Settings
    in_words: Callable[[str], str] = str
    """How a label reads on a page."""

    @property
    def tasks(self) -> int:
        """Deleted ones included."""
        return len(self.plan.source)

    @property
    def annotators(self) -> int:
        return len(self.snapshot.last_active)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self.in_words, self.snapshot.labels))

    @cached_property
    def scale(self) -> Scale | None:
        return scale_of(self.snapshot, self.settings)

    @cached_property
    def real(self) -> BoolArray:
        return real_labels(self.snapshot, self.settings)

    @cached_property
    def close(self) -> BoolArray:
        """Which labels count as the same answer. Shape (labels, labels)."""
        return self.scale.close if self.scale else np.eye(len(self.real), dtype=bool)

    @cached_property
    def answers(self) -> IntArray:
        """Votes on each task, without checks."""
        return answers_by_task(self.snapshot.votes, self.tasks)

    @cached_property
    def rank(self) -> IntArray:
        return ranks(self.plan.queue, self.tasks)

    @cached_property
    def trust(self) -> tuple[AnnotatorTrust, ...]:
        return trust_report(self.snapshot, self.model, self.settings)

    @cached_property
    def carries_weight(self) -> BoolArray:
        """Shape (annotators,)."""
        return np.array([person.carries_weight for person in self.trust], dtype=bool)

    @cached_property
    def opinion(self) -> Opinion:
        rows = self.model.opinion(np.arange(self.tasks))
        rows = np.zeros(self.plan.distribution.shape) if rows is None else np.nan_to_num(rows)
        label = best_label(self.scale, rows)
        return Opinion(rows, np.where(rows.any(axis=1), label, NO_LABEL), chance_of(self.scale, rows, label))

    @cached_property
    def bands(self) -> Bands:
        labels = self.names
        if not self.scale or len(labels) <= MAX_BANDS:
            return Bands(labels, np.arange(len(labels)))
        # The top of the scale joins the last range, so that 0 to 100 is cut at the tens.
        of_label = np.minimum(np.arange(len(labels)) * (MAX_BANDS - 1) // (len(labels) - 1), MAX_BANDS - 2)
        ends = (np.flatnonzero(of_label == band)[[0, -1]] for band in range(MAX_BANDS - 1))
        return Bands(tuple(" to ".join(dict.fromkeys(labels[end] for end in pair)) for pair in ends), of_label)
