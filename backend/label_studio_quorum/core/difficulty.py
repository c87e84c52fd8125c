"""How hard each annotator's tasks were, so that nobody is scored down for being given the hard ones."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray
from label_studio_quorum.core.views import Views
from label_studio_quorum.core.votes import on_task

USUAL_SLIPS = 8.0
"""Others are taken to have made this many slips on someone's tasks, as many as they would on any."""


def difficulties(view: Views, annotators: int) -> FloatArray:
    """From how much more than is usual for them other people slipped on each annotator's tasks."""
    votes, witness = view.said.votes, np.minimum(view.said.heard, 1) ** 2 * view.said.weighty
    counted = on_task(votes)

    def by_others(right: FloatArray) -> FloatArray:
        slips = witness * (1 - right)
        on_the_task = (np.bincount(votes.task, slips)[votes.task] - slips) * counted
        return np.asarray(np.bincount(votes.annotator, on_the_task, annotators))

    seen, due = by_others(view.right), by_others(view.trust)
    # Doubtful tasks get more votes, so everyone's tasks look hard, and only more than the team's counts.
    due = due * (seen.sum() + 1) / (due.sum() + 1)
    # About half of any excess goes unseen, as slips that agree with each other pass for the label.
    return np.asarray(np.maximum((USUAL_SLIPS + seen) / (USUAL_SLIPS + due), 1) ** 2)
