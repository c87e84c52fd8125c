"""An annotator's skill over time, as a hidden Markov chain.

At each moment an annotator is in one state: careless, when the answer has nothing to do with the task, or attentive at
one of `LEVELS`, the chance that they recognise the label outright.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray, normalised, softmax, sum_by

LEVELS = np.array([0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.93, 0.98])
"""For each state. The first state is the careless one."""
ATTENTIVE = (LEVELS > 0).astype(np.float64)
USUAL_TEAM = np.array([0.08, 0.02, 0.04, 0.09, 0.14, 0.17, 0.18, 0.14, 0.09, 0.05])
"""How a team is spread over the states before anything is known of it."""
USUAL_TEAM_SIZE = 6
"""The number of annotators that this assumption is worth."""
CHANGE = 0.03
"""The chance that a stretch of work starts in a state drawn afresh."""


@dataclass(frozen=True)
class Skill:
    """Distributions over the states."""

    at_vote: FloatArray
    """Shape (votes, states). When each vote was given, judged by the annotator's other votes."""
    now: FloatArray
    """Shape (annotators, states)."""
    team: FloatArray
    """Shape (states,). What to expect of a newcomer."""


def follow(fit: FloatArray, annotator: IntArray, age: IntArray, annotators: int, team: FloatArray) -> Skill:
    """Infer the states from `fit`, the likelihood of each vote in each state, of shape (votes, states)."""
    # Stretches are four votes long at present and grow with age, so a change shows soon and the chain stays short.
    stretch = (7 * np.log1p(age / 30)).astype(np.int64)
    stretches = int(stretch.max(initial=0)) + 1
    cell = stretch * annotators + annotator
    seen = softmax(sum_by(cell, np.log(fit), stretches * annotators)).reshape(stretches, annotators, len(LEVELS))

    from_older, from_newer = np.empty_like(seen), np.empty_like(seen)
    from_older[-1] = from_newer[0] = team
    for step in range(1, stretches):
        from_newer[step] = (1 - CHANGE) * normalised(from_newer[step - 1] * seen[step - 1]) + CHANGE * team
        from_older[-step - 1] = (1 - CHANGE) * normalised(from_older[-step] * seen[-step]) + CHANGE * team
    states = normalised(from_older * from_newer * seen / team)

    worked = np.bincount(annotator, minlength=annotators) > 0
    return Skill(
        at_vote=normalised(states[stretch, annotator] / fit),
        now=states[0],
        team=normalised(USUAL_TEAM_SIZE * USUAL_TEAM + states[0, worked].sum(axis=0)),
    )
