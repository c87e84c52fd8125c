"""One vector for a file of any length, from a function that needs all its samples in memory."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray

RATE = 16_000
PIECE = 60 * RATE


def mean_over_pieces(file: BinaryIO, describe: Callable[[FeatureArray], FloatArray]) -> FeatureArray:
    """The vector of a clip of up to a minute. For a longer one, the mean of its minutes' vectors, by their length."""
    from quorum_plugins.audio.decode import mono_windows

    # glibc keeps freed memory only up to twice the largest block that it has seen freed. Without this untouched block,
    # each short clip's arrays come fresh from the system, and page faults take a quarter of the time.
    np.empty(PIECE, np.float64)
    length, total = 0, np.zeros(())
    for samples in mono_windows(file, RATE, PIECE):
        length += len(samples)
        total = total + len(samples) * describe(samples)
    return np.asarray(total / length, np.float32)
