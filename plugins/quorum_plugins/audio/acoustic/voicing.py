"""Pitch and voice quality, from the autocorrelation of frames of 50 ms, after Boersma (1993) but frame by frame."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from label_studio_quorum.core.arrays import BoolArray, FeatureArray
from quorum_plugins.audio.acoustic.frames import HOP, NOISE_FLOOR, framed, power_spectrum
from quorum_plugins.audio.pieces import RATE

# A frame holds three periods of the lowest pitch.
MIN_PITCH, MAX_PITCH = 60, 600
# A voiced frame repeats at least this well, and has at least this share of the loudest frame's amplitude.
VOICED_STRENGTH, VOICED_AMPLITUDE = 0.45, 0.03
# A sound that repeats after one period also does after two, so a longer period must be this much better an octave.
OCTAVE_COST = 0.04

# The low harmonics carry the pitch, so a quarter of the rate is enough, and costs a quarter of the time.
_STEP = 4
_CUT_OFF = 1_500
_FRAME = 200
_FFT_SIZE = 256

_LOW_PASS = (np.sinc((np.arange(32) - 15.5) * 2 * _CUT_OFF / RATE) * np.hamming(32)).astype(np.float32)
_LOW_PASS /= _LOW_PASS.sum()
_HANN = np.hanning(_FRAME + 2)[1:-1].astype(np.float32)
# A cosine transform of type 3 gives the autocorrelation at lags of 0.5, 1.5, 2.5 ... samples at twice the lowered rate.
_LAG_RATE = 2 * RATE / _STEP
_SEARCHED = slice(int(_LAG_RATE / MAX_PITCH) - 1, int(_LAG_RATE / MIN_PITCH) + 2)
_LAGS = (np.arange(_FFT_SIZE, dtype=np.float32) + 0.5)[_SEARCHED][1:-1]
_PREFERENCE = 1 - OCTAVE_COST * np.log2(_LAGS / _LAGS[0])


@dataclass(frozen=True)
class Voicing:
    """Each array has shape (frames,)."""

    pitch: FeatureArray
    """In hertz, or zero where the frame is not voiced."""
    strength: FeatureArray
    """The share of the frame's energy that repeats after one period."""
    amplitude: FeatureArray

    @property
    def voiced(self) -> BoolArray:
        return self.pitch > 0


def track_voicing(samples: FeatureArray) -> Voicing:
    low = np.einsum("st,t->s", framed(samples, len(_LOW_PASS), _STEP), _LOW_PASS)
    frames = framed(low, _FRAME, HOP // _STEP)
    correlation, energy = _autocorrelation(frames - np.einsum("fs->f", frames)[:, None] / _FRAME)
    lag, strength = _best_peak(correlation / _fading())
    amplitude = np.sqrt(energy)
    voiced = (strength > VOICED_STRENGTH) & (amplitude > VOICED_AMPLITUDE * amplitude.max())
    return Voicing(np.where(voiced, _LAG_RATE / lag, 0), strength, amplitude)


def harmonics_to_noise(voicing: Voicing) -> FeatureArray:
    """In decibels, from about -10 to 30."""
    strength = voicing.strength.clip(0.1, 0.999)
    return np.asarray(10 * np.log10(strength / (1 - strength)))


def perturbation(contour: FeatureArray, voiced: BoolArray, order: int = 1) -> FeatureArray:
    """The size of a difference of this order within voiced stretches, as a share of the value; zero elsewhere.

    Of the pitch, it is jitter, or at order 2 the jitter of jitter. Of the amplitude, it is shimmer.
    """
    within = np.concatenate([np.full(order, np.nan), np.where(voiced, contour, np.nan)], dtype=np.float32)
    return np.asarray(np.nan_to_num(np.abs(np.diff(within, order)) / within[order:]))


def _autocorrelation(frames: FeatureArray) -> tuple[FeatureArray, FeatureArray]:
    """At the searched lags, as a share of each frame's energy; and that energy."""
    power = power_spectrum(frames, _HANN, _FFT_SIZE)
    energy = 2 * np.einsum("fb->f", power) - power[:, 0]
    correlation = fft.dct(power, type=3, n=_FFT_SIZE)[:, _SEARCHED]
    return correlation / (energy[:, None] + _FFT_SIZE * NOISE_FLOOR), energy


@cache
def _fading() -> FeatureArray:
    """The window fades a correlation towards long lags, by as much as its own correlation fades."""
    return _autocorrelation(np.ones((1, _FRAME), np.float32))[0]


def _best_peak(correlation: FeatureArray) -> tuple[FeatureArray, FeatureArray]:
    """Each frame's lag and height, or a height of zero if it has no peak."""
    middle = correlation[:, 1:-1]
    rise, fall = middle - correlation[:, :-2], middle - correlation[:, 2:]
    peaks = np.flatnonzero((rise > 0) & (fall >= 0))
    rise, fall = rise.take(peaks), fall.take(peaks)
    # Peaks lie between lags. Each is placed on a parabola first, or a multiple that hits a lag exactly would win.
    shift, height = np.zeros((2, *middle.shape), np.float32)
    offset = (rise - fall) / (rise + fall) / 2
    shift.put(peaks, offset)
    height.put(peaks, (middle.take(peaks) + (rise - fall) * offset / 4).clip(0, 1))
    frame, best = np.arange(len(middle)), (height * _PREFERENCE).argmax(axis=1)
    return _LAGS[best] + shift[frame, best], height[frame, best]
