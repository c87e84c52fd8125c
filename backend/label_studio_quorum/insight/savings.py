"""What the tasks that Quorum closed have cost, beside a fixed overlap."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.core.together import TaskPlan
from label_studio_quorum.insight.moment import Moment


@dataclass(frozen=True)
class Savings:
    closed: int
    votes: int
    """On those tasks, and on all checks."""
    fixed_overlap: int
    votes_at_fixed_overlap: int


def savings_of(moment: Moment, whole: TaskPlan | None = None) -> Savings:
    """Of one question or, with the plan of the `whole` form, of the tasks."""
    source, answers = (whole.source, whole.votes) if whole else (moment.plan.source, moment.answers)
    tasks, votes = moment.snapshot.tasks, moment.snapshot.votes
    closed = (source != Source.GUESS) & ~tasks.deleted & ~tasks.finished_before
    checks = len(votes) - int(moment.answers.sum())
    # No fixed overlap could ask more people than there are.
    overlap = min(moment.settings.max_votes, len(np.unique(votes.annotator)))
    count = int(closed.sum())
    return Savings(count, int(answers[closed].sum()) + checks, overlap, count * overlap)
