"""Cutting sound into overlapping frames, and their spectra."""

import numpy as np
from scipy import fft

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.audio.pieces import RATE

FRAMES_PER_SECOND = 100
HOP = RATE // FRAMES_PER_SECOND
# About what the rounding of 16-bit samples leaves in one bin of a spectrum. Anything far below it is silence.
NOISE_FLOOR = 1e-8

# Frames transformed at a time, so that the temporaries stay in the processor's cache.
_BLOCK = 64


def framed(samples: FeatureArray, size: int, hop: int) -> FeatureArray:
    """A frame centred on each hop, so that frames of any size line up. Shape (hops, size); a started hop counts."""
    padded = np.pad(samples, ((size - hop) // 2, (size + hop + 1) // 2 - 1), "reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, size)[::hop]


def power_spectrum(frames: FeatureArray, window: FeatureArray, size: int) -> FeatureArray:
    """Of the windowed frames, filled up to `size` with zeros. Shape (frames, size // 2 + 1)."""
    power = np.empty((len(frames), size // 2 + 1), np.float32)
    filled = np.zeros((_BLOCK, size), np.float32)
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        np.multiply(block, window, out=filled[: len(block), : len(window)])
        np.abs(fft.rfft(filled[: len(block)]), out=power[start : start + _BLOCK])
    power *= power
    return power
