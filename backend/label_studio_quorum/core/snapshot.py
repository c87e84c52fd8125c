"""Everything that is known about a project at one moment: the input of `learn` and `decide`.

Tasks and annotators are numbered in order of arrival and keep their number for life, so a `Model` or a `State` made
from an earlier snapshot still applies to a later, longer one.
"""

from dataclasses import dataclass
from enum import IntEnum

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, FloatArray, IntArray

NO_LABEL = -1


class Purpose(IntEnum):
    """Why a vote was asked for."""

    ORDINARY = 0
    REPEAT = 1
    CONTROL = 2
    AUDIT = 3


class Source(IntEnum):
    """How a task came by its label. A task is closed unless its source is `GUESS`."""

    GUESS = 0
    AGREED = 1
    EXPERT = 2
    MACHINE = 3
    UNRESOLVED = 4
    SELF_TRAINED = 5
    """By a paper's method, with no audit."""


@dataclass(frozen=True)
class Votes:
    """People's answers, oldest first. Each array has shape (votes,).

    A check's answer is filed under the task that was copied. An annotator has at most one ordinary or audit vote on a
    task. Between snapshots a vote may change or vanish, as people edit and delete their annotations.
    """

    task: IntArray
    annotator: IntArray
    label: IntArray
    time: FloatArray
    """Seconds, on the same clock as `decide`'s `now`."""
    purpose: IntArray
    expert: BoolArray
    """The vote is final."""
    prefilled: BoolArray
    """The annotator accepted an answer that was already ticked."""

    def __len__(self) -> int:
        return len(self.task)


@dataclass(frozen=True)
class Tasks:
    """The team's own tasks, without checks. Each array has shape (tasks,)."""

    deleted: BoolArray
    """Gone from the project. It keeps its number and has no votes."""
    finished_before: BoolArray
    """Closed before Quorum was connected: see the `review_existing` setting."""
    exhausted: BoolArray
    """Replay asked for another recorded vote, and there was none."""
    source: IntArray
    """The `Source` in the last plan; `GUESS` for a task that is open or new."""
    label: IntArray
    """The label in the last plan, or `NO_LABEL`."""


@dataclass(frozen=True)
class Features:
    """What the model knows of the tasks."""

    values: FeatureArray
    """Shape (tasks, dimensions). Rows that are not `known` hold zeros."""
    known: BoolArray
    """Shape (tasks,). False while a task's features are being computed, or if its file cannot be read."""

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the inputs that lie side by side in `values`."""
        return (self.values.shape[1],)


@dataclass(frozen=True)
class Snapshot:
    labels: tuple[str, ...]
    """The choices on offer, decoys included. They may change between snapshots, so `State` names labels in full."""
    tasks: Tasks
    votes: Votes
    last_active: FloatArray
    """Shape (annotators,). When each was last known to be available for this project; `-inf` for never."""
    declined: IntArray
    """Shape (pairs, 2): a task, and an annotator who skipped it or gave no usable answer, and is not asked again."""
    features: Features | None = None
    can_check: bool = False
    """Whether repeats and controls can be asked for."""
    answered_checks: frozenset[int] = frozenset()
    """The `Check.number`s that are over: answered, skipped or withdrawn."""
    started: float = float("-inf")
    """When Quorum was connected. Earlier votes teach the model and the trust scores, but are not part of a budget."""
    seed: int = 0
    numeric: bool = False
    """The labels are numbers, in ascending order: see scale.py."""
