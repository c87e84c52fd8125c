"""What the tasks that Quorum closed have cost, beside a fixed overlap."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.insight.moment import Moment


@dataclass(frozen=True)
class Savings:
    closed: int
    votes: int
    """On those tasks, and on all checks."""
    fixed_overlap: int
    votes_at_fixed_overlap: int


def savings_of(moment: Moment) -> Savings:
    tasks, votes = moment.snapshot.tasks, moment.snapshot.votes
    closed = (moment.plan.source != Source.GUESS) & ~tasks.deleted & ~tasks.finished_before
    checks = len(votes) - int(moment.answers.sum())
    # No fixed overlap could ask more people than there are.
    overlap = min(moment.settings.max_votes, len(np.unique(votes.annotator)))
    count = int(closed.sum())
    return Savings(count, int(moment.answers[closed].sum()) + checks, overlap, count * overlap)
