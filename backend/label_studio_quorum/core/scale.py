"""Labels that are numbers. They stay a list of labels, but answers can be close without being the same."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, largest
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.settings import Settings

USUAL_TOLERANCE = 0.1
"""Of the scale's span."""
FINE_SCALE = 5
"""From this many points on, people do not tell neighbours apart reliably, so those are close by default."""
MAX_POINTS = 250
"""The core's time grows with the points of a scale, and finer ones are far below what people can tell apart."""


@dataclass(frozen=True, eq=False)
class Scale:
    values: FloatArray
    """Shape (labels,). Ascending."""
    span: float
    tolerance: float

    @cached_property
    def bounded(self) -> FloatArray:
        """The values as they enter averages, where a mistyped 1000 for 10 is only a very high answer."""
        middle = np.median(self.values)
        return np.asarray(np.clip(self.values, middle - 2 * self.span, middle + 2 * self.span))

    @cached_property
    def distance(self) -> FloatArray:
        """Shape (labels, labels)."""
        return np.abs(self.values[:, None] - self.values)

    @cached_property
    def close(self) -> BoolArray:
        """Shape (labels, labels)."""
        return self.distance <= self.tolerance + 1e-9 * self.span

    @cached_property
    def borders(self) -> FloatArray:
        """Shape (labels - 1,). Halfway between neighbours."""
        return (self.values[1:] + self.values[:-1]) / 2

    def nearest(self, numbers: FloatArray) -> IntArray:
        return nearest(self.values, numbers)


def text_of(number: float) -> str:
    """One spelling for each number, with no `.0` and no negative zero."""
    return repr(float(number) + 0.0).removesuffix(".0")


def spread_of(numbers: FloatArray) -> FloatArray:
    """The distinct numbers, thinned evenly to `MAX_POINTS`."""
    points = np.unique(numbers)
    return points[np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(np.int64)]


def nearest(points: FloatArray, numbers: FloatArray) -> IntArray:
    return np.searchsorted((points[1:] + points[:-1]) / 2, numbers)


def scale_of(snapshot: Snapshot, settings: Settings) -> Scale | None:
    return _scale(snapshot.labels, settings.tolerance) if snapshot.numeric else None


def alike(scale: Scale | None, one: IntArray, other: IntArray) -> BoolArray:
    """Whether labels count as the same answer: equal or, on a scale, within the tolerance."""
    if scale is None:
        return np.asarray(one == other)
    return np.asarray(scale.close[one, other] & (one >= 0) & (other >= 0))


def best_label(scale: Scale | None, distribution: FloatArray) -> IntArray:
    """Each row's likeliest label or, on a scale, the point nearest to its expected number."""
    return scale.nearest(distribution @ scale.values) if scale else largest(distribution)


def chance_of(scale: Scale | None, distribution: FloatArray, label: IntArray) -> FloatArray:
    """The chance that each row's label is alike to the right one."""
    if scale is None:
        return np.asarray(distribution[np.arange(len(label)), label])
    return np.asarray(np.minimum(np.einsum("tl,tl->t", distribution, scale.close[label]), 1))


@lru_cache(maxsize=16)
def _scale(labels: tuple[str, ...], tolerance: float | None) -> Scale:
    values = np.array(labels, dtype=np.float64)
    # The same as from the first to the last on an even scale, but one mistyped number does not stretch it.
    span = float(np.ptp(np.quantile(values, [0.05, 0.95]))) / 0.9
    if tolerance is None:
        tolerance = max(USUAL_TOLERANCE * span, float(np.median(np.diff(values))) if len(values) >= FINE_SCALE else 0)
    return Scale(values, span, tolerance)
