"""What `decide` wants the project to look like."""

from dataclasses import dataclass

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.snapshot import Purpose


@dataclass(frozen=True)
class Check:
    """A hidden copy of a task, meant to be one annotator's next."""

    number: int
    """Unique within the project, and never used again."""
    task: int
    annotator: int
    purpose: Purpose


@dataclass(frozen=True)
class Plan:
    """Arrays have shape (tasks,) unless they say otherwise."""

    source: IntArray
    label: IntArray
    """The final label of a closed task, or the best so far. `NO_LABEL` where there is no evidence at all."""
    confidence: FloatArray
    distribution: FloatArray
    """Shape (tasks, labels)."""
    queue: IntArray
    """The tasks that want another vote, most useful first. A task that is neither closed nor here is parked."""
    audited: BoolArray
    """The next vote on this task is an audit vote, so its form must be blank."""
    checks: tuple[Check, ...]
    """The checks under way."""
