"""From votes to a final answer: Hantke's section IV, and the agreement level of his algorithms 4 and 5."""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL

FULL = 100.0
"""The highest trust score."""
TINY = 1e-9
"""Weights such as 0.9 and 0.1 must reach a level of 1, whatever floating point makes of their sum."""


def vote_weights(trust: FloatArray, anti_trust_weight: float) -> FloatArray:
    """The term of equations 9, 11 and 12, for scores from 0 to 100."""
    return trust / FULL + anti_trust_weight


def support(task: IntArray, label: IntArray, weight: FloatArray, tasks: int, labels: int) -> FloatArray:
    """The summed weight of each task's votes for each label. Shape (tasks, labels)."""
    return np.bincount(task * labels + label, weight, tasks * labels).astype(np.float64).reshape(tasks, labels)


def majority(task: IntArray, label: IntArray, sums: FloatArray) -> tuple[IntArray, BoolArray]:
    """Equation 11, or 10 if every weight was 1: each task's label, and whether another has as much support.

    The label that was voted for first wins a tie. A task with no support gets `NO_LABEL`.
    """
    behind, top = sums[task, label], np.zeros(len(sums))
    np.maximum.at(top, task, behind)
    leading = np.flatnonzero((behind >= top[task] - TINY) & (behind > 0))
    voted, first = np.unique(task[leading], return_index=True)
    winner = np.full(len(sums), NO_LABEL)
    winner[voted] = label[leading[first]]
    return winner, np.bincount(task[leading], label[leading] != winner[task[leading]], len(sums)) > 0


def reaches(amount: FloatArray | IntArray, level: float) -> BoolArray:
    """Equation 9."""
    return np.asarray(amount >= level - TINY)


def median(task: IntArray, values: FloatArray, weight: FloatArray, tasks: int) -> FloatArray:
    """Section IV-B: each task's middle value, or the mean of its two middle ones. NaN where it has none."""
    lower, upper = middles(task, values, weight, tasks)
    return (lower + upper) / 2


def middles(task: IntArray, values: FloatArray, weight: FloatArray, tasks: int) -> tuple[FloatArray, FloatArray]:
    """The lowest and the highest of each task's values that have at most half of its weight on either side."""
    below, above = _sides(task, values, weight)
    middle = np.abs(below - above) <= weight + TINY
    return _extreme(np.fmin, task[middle], values[middle], tasks), _extreme(
        np.fmax, task[middle], values[middle], tasks
    )


def weighted_median(task: IntArray, values: FloatArray, weight: FloatArray, tasks: int) -> FloatArray:
    """Equation 12: the value with the weights on its two sides most nearly equal, and the lower of two such."""
    imbalance = np.abs(np.subtract(*_sides(task, values, weight)))
    best = imbalance <= _extreme(np.fmin, task, imbalance, tasks)[task] + TINY
    return _extreme(np.fmin, task[best], values[best], tasks)


def _sides(task: IntArray, values: FloatArray, weight: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The weight before and after each vote, when its task's votes are sorted by value."""
    order, total = np.lexsort((values, task)), np.bincount(task, weight)
    # Taking each task's total off at its end keeps the running sum, and so its rounding error, small.
    steps, last = weight[order].astype(np.float64), np.diff(task[order], append=-1) != 0
    steps[last] -= total[task[order][last]]
    below = np.empty(len(task))
    below[order] = np.cumsum(steps) - steps
    return below, total[task] - below - weight


def _extreme(pick: np.ufunc, task: IntArray, values: FloatArray, tasks: int) -> FloatArray:
    found = np.full(tasks, np.nan)
    pick.at(found, task, values)
    return found
