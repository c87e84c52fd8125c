"""The consensus on a scale: a trust-weighted estimate of each task's number, and how far off it may be."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.scale import Scale

NOISE_PRIOR = 4.0
"""A task's votes are assumed to scatter as all votes do. That assumption is worth this many of its own."""
WORST_NOISE = 0.3
"""How far votes are assumed to scatter until overlap shows less, as a share of the span: as far as random ones."""
OUTLYING = 2.0
"""A vote pulls no harder than one that is this many usual errors away, so a stray one counts as in a median."""
STEPS = 12


@dataclass(frozen=True)
class Estimates:
    """Arrays have shape (tasks,)."""

    number: FloatArray
    error: FloatArray
    """The standard deviation of `number`."""
    narrowing: FloatArray
    """How much one more vote is expected to take off `error`, as a share of the span."""

    def distribution(self, scale: Scale) -> FloatArray:
        """Shape (tasks, labels). The logistic curve has the heavier tails that an estimated error calls for."""
        borders = np.concatenate([[-np.inf], scale.borders, [np.inf]])
        below = expit((borders - self.number[:, None]) / (self.error[:, None] * np.sqrt(3) / np.pi))
        return np.asarray(np.diff(below, axis=1))


def estimate(scale: Scale, before: FloatArray, task: IntArray, label: IntArray, weight: FloatArray) -> Estimates:
    """`before`, shape (tasks, labels), is the belief without votes. A typical vote has a `weight` of 1."""
    # A mistyped 1000 for 10 is only a very high answer.
    points = np.clip(scale.values, *(np.median(scale.values) + np.array([-2, 2]) * scale.span))
    value = points[label]

    def total(of_votes: FloatArray) -> FloatArray:
        return np.bincount(task, of_votes, len(before)).astype(np.float64)

    def mean(weights: FloatArray) -> FloatArray:
        return total(weights * value) / np.maximum(total(weights), 1e-12)

    centre, freedom = mean(weight), np.maximum(total(np.sign(weight)) - 1, 0)
    squares = total(weight * (value - centre[task]) ** 2)
    usual = (squares.sum() + 2 * (WORST_NOISE * scale.span) ** 2) / (freedom.sum() + 2)
    noise = (NOISE_PRIOR * usual + squares) / (NOISE_PRIOR + freedom)
    for _ in range(STEPS):
        centre = mean(weight / np.maximum(1, np.abs(value - centre[task]) / (OUTLYING * np.sqrt(usual))))

    expected = before @ points
    vagueness = np.maximum(before @ points**2 - expected**2, (0.01 * scale.span) ** 2)
    of_votes = total(weight) / noise
    precision = of_votes + 1 / vagueness
    narrowing = (precision**-0.5 - (precision + 1 / noise) ** -0.5) / scale.span
    return Estimates((centre * of_votes + expected / vagueness) / precision, precision**-0.5, narrowing)


def label_of(scale: Scale, number: FloatArray, task: IntArray, label: IntArray) -> IntArray:
    """The point nearest to each task's `number`, but never outside the given votes on it: if all said 80, it is 80."""
    lowest, highest = np.full(len(number), len(scale.values)), np.full(len(number), -1)
    np.minimum.at(lowest, task, label)
    np.maximum.at(highest, task, label)
    nearest = scale.nearest(number)
    return np.where(highest < 0, nearest, np.clip(nearest, lowest, highest))
