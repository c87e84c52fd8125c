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
class Usual:
    """What each task's estimate takes from the project as a whole. Both are variances."""

    scatter: float
    """Of the votes on a task."""
    vagueness: float
    """Of the belief about a task without its votes."""


@dataclass(frozen=True)
class Estimates:
    """Arrays have shape (tasks,)."""

    number: FloatArray
    error: FloatArray
    """The standard deviation of `number`."""
    narrowing: FloatArray
    """How much one more vote is expected to take off `error`, as a share of the span."""
    usual: Usual | None = None

    def distribution(self, scale: Scale) -> FloatArray:
        """Shape (tasks, labels). The logistic curve has the heavier tails that an estimated error calls for."""
        borders = np.concatenate([[-np.inf], scale.borders, [np.inf]])
        below = expit((borders - self.number[:, None]) / (self.error[:, None] * np.sqrt(3) / np.pi))
        return np.asarray(np.diff(below, axis=1))


def averages(
    scale: Scale, tasks: int, task: IntArray, label: IntArray, weight: FloatArray, usual: float | None = None
) -> tuple[FloatArray, FloatArray, float]:
    """Each task's weighted average vote, the variance on it of one vote whose `weight` is 1, and the `usual` one."""
    value = scale.bounded[label]

    def total(of_votes: FloatArray) -> FloatArray:
        return np.bincount(task, of_votes, tasks).astype(np.float64)

    def mean(weights: FloatArray) -> FloatArray:
        return total(weights * value) / np.maximum(total(weights), 1e-12)

    centre, freedom = mean(weight), np.maximum(total(np.sign(weight)) - 1, 0)
    squares = total(weight * (value - centre[task]) ** 2)
    usual = usual or float((squares.sum() + 2 * (WORST_NOISE * scale.span) ** 2) / (freedom.sum() + 2))
    for _ in range(STEPS):
        centre = mean(weight / np.maximum(1, np.abs(value - centre[task]) / (OUTLYING * np.sqrt(usual))))
    return centre, (NOISE_PRIOR * usual + squares) / (NOISE_PRIOR + freedom), usual


def estimate(
    scale: Scale, before: FloatArray, task: IntArray, label: IntArray, weight: FloatArray, usual: Usual | None = None
) -> Estimates:
    """`before`, shape (tasks, labels), is the belief without votes. What is `usual` is worked out if not given."""
    centre, noise, scatter = averages(scale, len(before), task, label, weight, usual.scatter if usual else None)
    expected = before @ scale.bounded
    vagueness = np.maximum(before @ scale.bounded**2 - expected**2, (0.01 * scale.span) ** 2)
    usual = usual or Usual(scatter, float(np.median(vagueness)) if len(before) else 0)
    of_votes = np.bincount(task, weight, len(before)) / noise
    precision = of_votes + 1 / vagueness
    # The ends of the scale cut a belief short. That is no reason to ask there last, where a regressor learns most.
    known = of_votes + 1 / np.maximum(vagueness, usual.vagueness)
    narrowing = (known**-0.5 - (known + 1 / noise) ** -0.5) / scale.span
    return Estimates((centre * of_votes + expected / vagueness) / precision, precision**-0.5, narrowing, usual)


def label_of(scale: Scale, number: FloatArray, task: IntArray, label: IntArray) -> IntArray:
    """The point nearest to each task's `number`, but never outside the given votes on it: if all said 80, it is 80."""
    lowest, highest = np.full(len(number), len(scale.values)), np.full(len(number), -1)
    np.minimum.at(lowest, task, label)
    np.maximum.at(highest, task, label)
    nearest = scale.nearest(number)
    return np.where(highest < 0, nearest, np.clip(nearest, lowest, highest))
