"""Names for the array types that the core passes around."""

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
FeatureArray = NDArray[np.float32]


def normalised(rows: FloatArray) -> FloatArray:
    """Scaled to sum to one along the last axis."""
    return rows / (rows @ np.ones(rows.shape[-1]))[..., None]


def softmax(logs: FloatArray) -> FloatArray:
    return normalised(np.exp(logs - logs.max(axis=-1, keepdims=True)))


def log(shares: FloatArray) -> FloatArray:
    """With a finite answer for zero, so low that `softmax` gives exactly zero back."""
    return np.log(shares, out=np.full(shares.shape, -1e4), where=shares > 0)


def sum_by(group: IntArray, rows: FloatArray, groups: int) -> FloatArray:
    """The sum of each group's rows. Shape (groups, columns)."""
    width = rows.shape[1]
    cells = (group[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, rows.ravel(), groups * width).astype(np.float64, copy=False).reshape(groups, width)


def find(keys: IntArray, wanted: IntArray) -> IntArray:
    """Where each wanted value is among the sorted `keys`, or -1."""
    at = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, -1)[at] == wanted, at, -1)


def known_rows(rows: FloatArray, known: BoolArray, wanted: IntArray) -> FloatArray | None:
    """The `wanted` rows, with NaN for one that is not `known` or past the end. None if no row is known."""
    if not known.any():
        return None
    at = np.minimum(wanted, len(rows) - 1)
    return np.where((known[at] & (at == wanted))[:, None], rows[at], np.nan)
