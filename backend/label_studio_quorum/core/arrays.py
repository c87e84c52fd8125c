"""The array types that the core passes around, and quick ways to do the usual things with them."""

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csc_array

BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
"""With very many votes, those with a row for each are in single precision. The functions here keep what they get."""
FeatureArray = NDArray[np.float32]

NARROW = 16
"""NumPy is slow along short rows, so arrays with no more columns than this are laid out column by column."""
CELLS_AT_ONCE = 40_000
"""Long arrays are worked on in parts of this size, whose temporaries stay in the processor's cache."""


def parts(rows: int, columns: int) -> list[slice]:
    step = max(CELLS_AT_ONCE // max(columns, 5), 128)
    return [slice(start, start + step) for start in range(0, rows, step)]


def blank(rows: int, columns: int, precision: DTypeLike = np.float64) -> FloatArray:
    return np.empty((rows, columns), precision, order="F" if columns <= NARROW else "C")


def laid_out(rows: FloatArray) -> FloatArray:
    return np.asarray(rows, order="F" if rows.shape[1] <= NARROW else "C")


def take(rows: FloatArray, at: IntArray) -> FloatArray:
    """`rows[at]`, keeping the layout."""
    if rows.shape[1] <= NARROW and rows.flags.f_contiguous:
        return rows.T.take(at, axis=1).T
    return rows.take(at, axis=0) if rows.flags.c_contiguous else rows[at]


def times(rows: FloatArray, matrix: FloatArray) -> FloatArray:
    """`rows @ matrix`, in the precision of `rows` and laid out as its width calls for."""
    return np.matmul(rows, matrix.astype(rows.dtype, copy=False), out=blank(len(rows), matrix.shape[1], rows.dtype))


def row_sums(rows: FloatArray) -> FloatArray:
    """Along the last axis, where `sum` is slow."""
    return rows @ np.ones(rows.shape[-1], rows.dtype)


def normalised(rows: FloatArray) -> FloatArray:
    """Scaled to sum to one along the last axis."""
    return rows / row_sums(rows)[..., None]


def softmax(logs: FloatArray) -> FloatArray:
    shares: FloatArray = logs - logs.max(axis=-1, keepdims=True)
    np.exp(shares, out=shares)
    shares *= (1 / row_sums(shares))[..., None]
    return shares


def log(shares: FloatArray) -> FloatArray:
    """With a finite answer for zero, so low that `softmax` gives exactly zero back."""
    return np.log(shares, out=np.full(shares.shape, -1e4), where=shares > 0)


def sum_by(group: IntArray, rows: FloatArray, groups: int) -> FloatArray:
    """The sum of each group's rows, in their precision. Shape (groups, columns)."""
    # A long sum in single precision would lose its small terms, so the parts' sums are added up in double.
    size = max(CELLS_AT_ONCE, 8 * groups)
    if len(rows) > size:
        each = (sum_by(group[at : at + size], rows[at : at + size], groups) for at in range(0, len(rows), size))
        return np.asarray(sum(each, np.float64(0)), rows.dtype)
    if rows.shape[1] > NARROW:
        ones = np.ones(len(group), rows.dtype)
        return np.asarray(csc_array((ones, group, np.arange(len(group) + 1)), shape=(groups, len(group))) @ rows)
    sums = np.zeros((groups, rows.shape[1]), rows.dtype, order="F")
    add_by(group, rows, sums)
    return sums


def add_by(group: IntArray, rows: FloatArray, sums: FloatArray) -> None:
    """Add narrow `rows` to the `sums` of their groups."""
    for total, column in zip(sums.T, rows.astype(sums.dtype, copy=False).T, strict=True):
        np.add.at(total, group, column)


def largest(rows: FloatArray) -> IntArray:
    """`rows.argmax(axis=1)`, which would first copy an array that is laid out by column."""
    if rows.shape[1] > NARROW or rows.flags.c_contiguous:
        return np.asarray(rows.argmax(axis=1))
    from_the_end = (rows == rows.max(axis=1, keepdims=True)) * np.arange(rows.shape[1], dtype=np.uint8)[::-1]
    return np.asarray(rows.shape[1] - 1 - from_the_end.max(axis=1), dtype=np.int64)


def find(keys: IntArray, wanted: IntArray) -> IntArray:
    """Where each wanted value is among the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    at = np.searchsorted(keys, wanted)
    return np.where(keys.take(at, mode="clip") == wanted, at, -1)


def distinct(keys: IntArray) -> tuple[IntArray, IntArray]:
    """The sorted values of `keys`, and each one's place among those."""
    if keys.min(initial=0) < 0 or keys.max(initial=0) > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.bincount(keys.astype(np.int64, copy=False)) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


def stable_order(keys: IntArray | FloatArray) -> IntArray:
    """What a stable `argsort` gives, several times sooner: NumPy's plain sort is vectorised, and that one is not."""
    place, bits = np.arange(len(keys)), len(keys).bit_length()
    if (keys[1:] >= keys[:-1]).all():
        return place
    if keys.dtype.kind == "i" and keys.min() >= 0 and int(keys.max()).bit_length() + bits < 64:
        packed = keys.astype(np.int64)
    else:
        place = np.argsort(keys)
        keys = keys[place]
        rises = keys[1:] != keys[:-1]
        if rises.all():
            return place
        packed = np.append(0, np.cumsum(rises))
    packed <<= bits
    packed |= place
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def known_rows(rows: FloatArray, known: BoolArray, wanted: IntArray) -> FloatArray | None:
    """The `wanted` rows, with NaN for one that is not `known` or past the end. None if no row is known."""
    if not known.any():
        return None
    at = np.minimum(wanted, len(rows) - 1)
    return np.where((known[at] & (at == wanted))[:, None], rows[at], np.nan)
