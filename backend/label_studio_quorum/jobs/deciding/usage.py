"""How people use a form's questions: which one stands for the form, and which they all but never fill in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.jobs.deciding.ballots import Rows
from label_studio_quorum.label_studio.questions import Question
from label_studio_quorum.settings import Settings

STRAY_SHARE = 0.1
"""Of `auto_label_error`. A question that is filled in no more often than this is unused."""


@dataclass(frozen=True)
class Usage:
    """Of one question."""

    question: Question
    answers: Rows
    """Those that stand, with blanks and checks."""
    filled: BoolArray
    """Shape (answers,)."""

    def is_unused(self, settings: Settings) -> bool:
        """Another question's audit then vouches for the blanks, as long as none of its votes fills this one in."""
        if not self.question.optional or not len(self.answers):
            return False
        in_audit = (self.answers["purpose"][self.filled] == Purpose.AUDIT).any()
        return bool(self.filled.mean() <= STRAY_SHARE * settings.auto_label_error and not in_audit)

    def answers_since(self, time: float) -> int:
        return int(np.count_nonzero(self.answers["time"] >= time))

    def by_task(self, tasks: int, counted: BoolArray | bool = True) -> IntArray:
        """How many of the `counted` answers each task has, without checks."""
        on_task = np.isin(self.answers["purpose"], (Purpose.ORDINARY, Purpose.AUDIT))
        return np.bincount(self.answers["task"][on_task & counted], minlength=tasks)


def roles(usages: Sequence[Usage], settings: Settings) -> tuple[int, list[bool]]:
    """The question that stands for the form, and for each question whether it is unused beside that one."""
    unused = [usage.is_unused(settings) for usage in usages]
    always = [at for at, usage in enumerate(usages) if not usage.question.conditions]
    used = [at for at in always if not unused[at]]
    if not used:
        return always[0], [False] * len(usages)
    # Not simply the most answered, which could change with every vote.
    counts = [usages[at].filled.sum() if usages[at].question.numeric else len(usages[at].answers) for at in used]
    return next(at for at, count in zip(used, counts, strict=True) if 2 * count >= max(counts)), unused
