"""Functionals, which sum up contours of any length in a fixed number of values.

Each takes contours of shape (contours, frames), with at least one frame, and gives shape (values, contours). What a
contour is too short or too flat to have, such as its skewness or the distance between its peaks, is zero.
"""

import numpy as np
from scipy import ndimage

from label_studio_quorum.core.arrays import BoolArray, FeatureArray, FloatArray, IntArray
from quorum_plugins.audio.acoustic.frames import FRAMES_PER_SECOND

PREDICTION_ORDER = 5


def smoothed(contours: FeatureArray) -> FloatArray:
    """The moving average of three frames."""
    return ndimage.correlate1d(contours, np.ones(3) / 3, mode="nearest").astype(np.float64)


def deltas(contours: FloatArray) -> FloatArray:
    """The slope, for each frame, of a line fitted to five frames."""
    return ndimage.correlate1d(contours, np.arange(-2, 3) / 10, mode="nearest")


def moments(contours: FloatArray) -> FloatArray:
    """Mean, standard deviation, skewness and kurtosis, which is 3 for a normal distribution."""
    mean = contours.mean(axis=1)
    centred = contours - mean[:, None]
    squares = centred * centred
    variance = squares.mean(axis=1)
    skewness = _ratio(_mean_product(squares, centred), variance**1.5)
    return np.stack([mean, np.sqrt(variance), skewness, _ratio(_mean_product(squares, squares), variance**2)])


def extremes(contours: FloatArray) -> FloatArray:
    """Minimum, maximum, where each is first reached (from 0 at the start to 1 at the end), and range."""
    low, high, time = contours.min(axis=1), contours.max(axis=1), _time(contours)
    return np.stack([low, high, time[contours.argmin(axis=1)], time[contours.argmax(axis=1)], high - low])


def line(contours: FloatArray) -> FloatArray:
    """Offset, slope and mean squared error of the best line, with time running from 0 to 1."""
    time = _time(contours)
    slope, error = _fit(contours, time - time.mean())
    return np.stack([contours.mean(axis=1) - slope * time.mean(), slope, error])


def trends(contours: FloatArray) -> FloatArray:
    """Slope and mean squared error of the best line, then the square's coefficient and error of the best parabola."""
    _, slope, error = line(contours)
    time = _time(contours) - 0.5
    # Over evenly spaced times this term is orthogonal to the line, so it can be fitted on its own.
    bend, rest = _fit(contours - slope[:, None] * time, time**2 - np.mean(time**2))
    return np.stack([slope, error, bend, rest])


def magnitudes(contours: FloatArray) -> FloatArray:
    """Root mean square, and flatness: the geometric mean of the absolute values over their arithmetic mean."""
    sizes = np.abs(contours)
    mean = sizes.mean(axis=1)
    # Without a floor, a single zero would decide the geometric mean.
    logs = np.log(_ratio(sizes, mean[:, None]).clip(1e-6))
    return np.stack([np.sqrt(_mean_product(contours, contours)), np.exp(logs.mean(axis=1)) * (mean > 0)])


def percentiles(contours: FloatArray) -> FloatArray:
    """The three quartiles, their three distances, the 1st and 99th percentiles, and their distance."""
    low, first, median, third, high = np.percentile(contours, [1, 25, 50, 75, 99], axis=1)
    return np.stack([first, median, third, median - first, third - median, third - first, low, high, high - low])


def time_shares(contours: FloatArray) -> FloatArray:
    """The share of frames above 25%, 50% and 90% of the range, and the share of steps that rise."""
    rising = (np.diff(contours) > 0).sum(axis=1) / max(1, contours.shape[1] - 1)
    return np.stack([*(_above(contours, level).mean(axis=1) for level in (0.25, 0.5, 0.9)), rising])


def segments(contours: FloatArray) -> FloatArray:
    """The `run_lengths` of the stretches above 25% of the range."""
    return run_lengths(_above(contours, 0.25))


def run_lengths(flags: BoolArray) -> FloatArray:
    """Mean, standard deviation, minimum and maximum of how long a row stays true, in seconds."""
    row, edge = np.nonzero(np.diff(flags, prepend=False, append=False))
    return _describe(row[::2], (edge[1::2] - edge[::2]) / FRAMES_PER_SECOND, len(flags))


def peaks(contours: FloatArray) -> FloatArray:
    """Nine values about local maxima and minima, with time in seconds.

    The mean and standard deviation of the slopes from a minimum to the next maximum, of the slopes back down, and of
    the time between maxima. Then the mean of the maxima, their range, and the range of the minima.
    """
    steps = np.diff(contours)
    # Level steps are passed over, so that a plateau is one turn, at its end, or none.
    row, frame = np.nonzero(steps)
    rising = steps[row, frame] > 0
    turn = np.flatnonzero((rising[1:] != rising[:-1]) & (row[1:] == row[:-1])) + 1
    row, frame, top = row[turn], frame[turn], ~rising[turn]
    value, time, rows = contours[row, frame], frame / FRAMES_PER_SECOND, len(contours)

    def since_the_turn_before(turns: int, chosen: BoolArray) -> tuple[IntArray, FloatArray, FloatArray]:
        end = np.flatnonzero((row[turns:] == row[:-turns]) & chosen[turns:]) + turns
        return row[end], value[end] - value[end - turns], time[end] - time[end - turns]

    slopes = [
        _describe(owner, climb / seconds, rows)[:2]
        for owner, climb, seconds in (since_the_turn_before(1, top), since_the_turn_before(1, ~top))
    ]
    owner, _, gaps = since_the_turn_before(2, top)
    tops, bottoms = _describe(row[top], value[top], rows), _describe(row[~top], value[~top], rows)
    return np.vstack([*slopes, _describe(owner, gaps, rows)[:2], tops[0], tops[3] - tops[2], bottoms[3] - bottoms[2]])


def linear_prediction(contours: FloatArray) -> FloatArray:
    """The weights that best predict a frame from the five before it, nearest first; then the share of variance left."""
    centred = contours - contours.mean(axis=1, keepdims=True)
    padded, frames = np.pad(centred, ((0, 0), (0, PREDICTION_ORDER))), contours.shape[1]
    lags = np.arange(PREDICTION_ORDER + 1)
    covariance = np.stack([_mean_product(centred, padded[:, lag : lag + frames]) for lag in lags], axis=1)
    correlation = _ratio(covariance, covariance[:, :1])
    # The small ridge makes the system of a flat contour solvable.
    system = correlation[:, np.abs(lags[1:, None] - lags[1:])] + 1e-9 * np.eye(PREDICTION_ORDER)
    weights = np.linalg.solve(system, correlation[:, 1:, None])[..., 0]
    return np.vstack([weights.T, correlation[:, 0] - (weights * correlation[:, 1:]).sum(axis=1)])


def _time(contours: FloatArray) -> FloatArray:
    return np.linspace(0, 1, contours.shape[1])


def _fit(contours: FloatArray, term: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The coefficient and mean squared error of a least-squares fit of a constant and a term whose mean is zero."""
    centred = contours - contours.mean(axis=1, keepdims=True)
    covariance = _mean_product(centred, term)
    coefficient = _ratio(covariance, _mean_product(term, term))
    return coefficient, (_mean_product(centred, centred) - coefficient * covariance).clip(0)


def _above(contours: FloatArray, level: float) -> BoolArray:
    low = contours.min(axis=1, keepdims=True)
    return np.asarray(contours > low + level * (contours.max(axis=1, keepdims=True) - low))


def _describe(row: IntArray, values: FloatArray, rows: int) -> FloatArray:
    """Mean, standard deviation, minimum and maximum of each row's values, which come sorted by row."""
    described = np.zeros((4, rows))
    present, start, count = np.unique(row, return_index=True, return_counts=True)
    mean = np.add.reduceat(values, start) / count
    deviation = np.sqrt(np.add.reduceat((values - mean.repeat(count)) ** 2, start) / count)
    described[:, present] = mean, deviation, np.minimum.reduceat(values, start), np.maximum.reduceat(values, start)
    return described


def _mean_product(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("...f,...f->...", first, second) / first.shape[-1])


def _ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
