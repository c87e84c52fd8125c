"""From votes to a final answer: Hantke's section IV, and the agreement level of his algorithms 4 and 5."""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.papers.trustability import FULL
from label_studio_quorum.core.snapshot import NO_LABEL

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


def median(values: FloatArray) -> float:
    """Section IV-B: the middle value, or the mean of the two middle ones."""
    return float(np.median(values))


def weighted_median(values: FloatArray, weights: FloatArray) -> float:
    """Equation 12: the value with the weights on its two sides most nearly equal, and the lower of two such."""
    order = np.argsort(values, kind="stable")
    up_to = np.cumsum(weights[order])
    imbalance = np.abs((up_to - weights[order]) - (up_to[-1] - up_to))
    return float(values[order[np.argmax(imbalance <= imbalance.min() + TINY)]])
