"""Energy and spectral descriptors, from frames of 25 ms.

`frames` has shape (frames, FRAME) and `power` has shape (frames, bins). A descriptor has shape (frames,), and a group
of them (descriptors, frames).
"""

import numpy as np
from scipy import fft, sparse, special

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.audio.acoustic.frames import HOP, NOISE_FLOOR, framed, power_spectrum
from quorum_plugins.audio.pieces import RATE

FRAME = 400
FFT_SIZE = 512
MEL_BANDS = 26
PRE_EMPHASIS = 0.97
HERTZ = np.fft.rfftfreq(FFT_SIZE, 1 / RATE).astype(np.float32)

_HAMMING = np.hamming(FRAME).astype(np.float32)
_MEL_EDGES = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), MEL_BANDS + 2))
_TRIANGLES = np.array([np.interp(HERTZ, _MEL_EDGES[band : band + 3], [0, 1, 0]) for band in range(MEL_BANDS)])
_MEL = sparse.csr_array(_TRIANGLES.astype(np.float32))
# Pre-emphasis as a gain on each bin, so that one spectrum serves every descriptor.
_EMPHASIS = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * HERTZ / RATE)) ** 2
_EMPHASISED_MEL = sparse.csr_array((_TRIANGLES * _EMPHASIS).astype(np.float32))
# The centre of each mel band in Bark, by Traunmüller's formula.
_BARK = (26.81 / (1 + 1960 / _MEL_EDGES[1:-1]) - 0.53).astype(np.float32)


def short_frames(samples: FeatureArray) -> FeatureArray:
    return framed(samples, FRAME, HOP)


def spectrum(frames: FeatureArray) -> FeatureArray:
    return power_spectrum(frames, _HAMMING, FFT_SIZE)


def zero_crossing_rate(frames: FeatureArray) -> FeatureArray:
    """Changes of sign for each pair of neighbouring samples."""
    negative = frames < 0
    return np.asarray((negative[:, 1:] != negative[:, :-1]).sum(axis=1, dtype=np.uint16) / (FRAME - 1), np.float32)


def rms_energy(frames: FeatureArray) -> FeatureArray:
    return np.asarray(np.sqrt(np.einsum("fs,fs->f", frames, frames) / FRAME))


def mfcc(power: FeatureArray, count: int) -> FeatureArray:
    """Mel cepstral coefficients 1 to `count`. Coefficient 0, the level, is left out."""
    return np.asarray(fft.dct(_log_level(_EMPHASISED_MEL @ power.T), norm="ortho", axis=0)[1 : count + 1], np.float32)


def band_level(power: FeatureArray, low: float, high: float) -> FeatureArray:
    """The natural logarithm of the energy between two frequencies."""
    return _log_level(power[:, slice(*np.searchsorted(HERTZ, [low, high]))].sum(axis=1))


def loudness_and_sharpness(power: FeatureArray) -> FeatureArray:
    """The sum of the mel bands' loudness, which is the cube root of their energy, and its centre of mass in Bark."""
    bands = np.cbrt(_MEL @ power.T)
    loudness = bands.sum(axis=0)
    return np.stack([loudness, np.einsum("b,bf->f", _BARK, bands) / (loudness + NOISE_FLOOR)])


def bin_shares(power: FeatureArray) -> FeatureArray:
    """Each spectrum as a distribution over frequency. That of silence is flat."""
    floored = power + np.float32(NOISE_FLOOR)
    return np.asarray(floored / floored.sum(axis=1, keepdims=True))


def roll_off(shares: FeatureArray, points: tuple[float, ...]) -> FeatureArray:
    """The frequencies at which the energy, counted from 0 Hz, reaches these shares of the whole."""
    below = shares.cumsum(axis=1)
    return np.stack([HERTZ[(below >= point).argmax(axis=1)] for point in points])


def flux(shares: FeatureArray) -> FeatureArray:
    """How far the magnitude spectrum, scaled to length one, is from the previous frame's."""
    magnitudes = np.sqrt(shares)
    return np.asarray(np.linalg.norm(np.diff(magnitudes, axis=0, prepend=magnitudes[:1]), axis=1))


def entropy(shares: FeatureArray) -> FeatureArray:
    """In bits."""
    return np.asarray(special.entr(shares).sum(axis=1) / np.log(2), np.float32)


def spread(shares: FeatureArray) -> FeatureArray:
    """The variance (in kHz squared), skewness and kurtosis of frequency."""
    kilohertz = HERTZ / 1000
    offsets = kilohertz - np.einsum("fb,b->f", shares, kilohertz)[:, None]
    squares = offsets * offsets
    weighted = shares * squares
    variance = weighted.sum(axis=1)
    third, fourth = np.einsum("fb,fb->f", weighted, offsets), np.einsum("fb,fb->f", weighted, squares)
    return np.stack([variance, third / variance**1.5, fourth / variance**2])


def harmonicity(power: FeatureArray) -> FeatureArray:
    """How deep the valleys between a spectrum's peaks are: the mean step in log level from one bin to the next."""
    return np.asarray(np.abs(np.diff(_log_level(power), axis=1)).mean(axis=1))


def _log_level(energy: FeatureArray) -> FeatureArray:
    """Exactly zero for silence."""
    return np.log(1 + energy / np.float32(NOISE_FLOOR))
