"""An annotator's skill over time, as a hidden Markov chain.

At each moment an annotator is in one state: careless, when the answer has nothing to do with the task, or attentive at
one of `LEVELS`, the chance that they recognise the label outright.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from label_studio_quorum.core.arrays import (
    FloatArray,
    IntArray,
    add_by,
    laid_out,
    normalised,
    parts,
    softmax,
    take,
    times,
)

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

    now: FloatArray
    """Shape (annotators, states)."""
    overall: FloatArray
    """Shape (annotators, states). Over all their work."""
    team: FloatArray
    """Shape (states,). What to expect of a newcomer."""


@dataclass(frozen=True)
class Stretches:
    """Everyone's work in stretches, a row for each: first everyone's latest, then those before, and so on.

    Annotators come in order of their work each time, so those who have a stretch that old are the first so many.
    """

    row: IntArray
    """Shape (votes,)."""
    starts: list[int]
    """The first row of each age, and then the number of rows."""
    latest: IntArray
    """Shape (annotators,). The row of their latest stretch."""
    workers: int
    """How many annotators have a vote."""

    @classmethod
    def of(cls, annotator: IntArray, age: IntArray, work: IntArray) -> Self:
        # Stretches are four votes long at present and grow with age, so a change shows soon and the chain stays short.
        stretch = (7 * np.log1p(np.arange(work.max(initial=1)) / 30)).astype(np.int64)
        reaching = np.cumsum(np.bincount(stretch[np.maximum(work - 1, 0)], minlength=1)[::-1])[::-1]
        starts, latest = np.append(0, np.cumsum(reaching)), np.argsort(np.argsort(-work, kind="stable"))
        return cls(starts[stretch][age] + latest[annotator], starts.tolist(), latest, int(np.count_nonzero(work)))


def follow(
    fit: Callable[[slice], FloatArray], stretches: Stretches, team: FloatArray, precision: DTypeLike = np.float64
) -> tuple[Skill, FloatArray, FloatArray]:
    """Infer the states from `fit`, which gives the likelihood of some votes in each state, of shape (n, states).

    Also gives each vote's chance of being sure, and of being attentive, judged by its annotator's other votes.
    """
    logs, some = np.zeros((stretches.starts[-1], len(LEVELS)), order="F"), parts(len(stretches.row), len(LEVELS))
    for part in some:
        add_by(stretches.row[part], np.log(fit(part)), logs)
    seen = softmax(logs)
    ages = list(pairwise(stretches.starts))
    links = [(slice(newer, newer + end - start), slice(start, end)) for (newer, _), (start, end) in pairwise(ages)]
    from_older, from_newer = (laid_out(np.tile(team, (len(seen), 1))) for _ in range(2))
    for newer, older in links:
        from_newer[older] = (1 - CHANGE) * normalised(from_newer[newer] * seen[newer]) + CHANGE * team
    for newer, older in reversed(links):
        from_older[newer] = (1 - CHANGE) * normalised(from_older[older] * seen[older]) + CHANGE * team
    states = normalised(from_older * from_newer * seen / team)

    sure, attentive = np.empty((2, len(stretches.row)), precision)
    ways = np.column_stack([LEVELS, ATTENTIVE, np.ones(len(LEVELS))])
    rounded = states.astype(precision, copy=False)
    for part in some:
        sums = times(take(rounded, stretches.row[part]) / fit(part), ways).T
        sure[part], attentive[part] = sums[:2] / sums[2]
    team = normalised(USUAL_TEAM_SIZE * USUAL_TEAM + states[: stretches.workers].sum(axis=0))
    # Stretches grow by a seventh each.
    overall = np.zeros((len(stretches.latest), len(LEVELS)), order="F")
    for age, (start, end) in enumerate(ages):
        overall[: end - start] += np.exp(age / 7) * states[start:end]
    return Skill(states[stretches.latest], normalised(overall)[stretches.latest], team), sure, attentive
