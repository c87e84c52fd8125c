"""Seeded sounds with known labels: six kinds, in noise, some of them mixed with another kind."""

import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import signal

from label_studio_quorum.core.arrays import FloatArray
from label_studio_quorum.demo.clips import Clips

RATE = 16_000
SECONDS = 2
MIXED_SHARE = 0.25
"""Clips in which a second kind of sound is nearly as loud as the labelled one."""
NOISE_DECIBELS = (-20, 6)

_TIME = np.arange(RATE * SECONDS, dtype=np.float64) / RATE


def generate_clips(folder: Path, count: int, seed: int = 0) -> Clips:
    """Write `count` WAV files, with about as many of each label, in an order that says nothing about them."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(count) % len(_SOUNDS))
    files = tuple(folder / f"clip-{number:05d}.wav" for number in range(count))
    for file, label in zip(files, truth, strict=True):
        with wave.open(str(file), "wb") as output:
            output.setparams((1, 2, RATE, 0, "NONE", ""))
            output.writeframes((_clip(label, rng) * 32767).astype("<i2").tobytes())
    return Clips(files, truth, tuple(_SOUNDS))


def _clip(label: int, rng: Generator) -> FloatArray:
    makers = list(_SOUNDS.values())
    sound = _unit_power(makers.pop(label)(rng))
    if rng.random() < MIXED_SHARE:
        sound += rng.uniform(0.5, 0.95) * _unit_power(makers[rng.integers(len(makers))](rng))
    noise = _noise(rng, 40, rng.uniform(500, 7000))
    sound += 10 ** (rng.uniform(*NOISE_DECIBELS) / 20) * _unit_power(noise)
    return rng.uniform(0.1, 0.5) * sound / float(np.abs(sound).max())


def _alarm(rng: Generator) -> FloatArray:
    return _tone(np.full_like(_TIME, rng.uniform(600, 2400)), 3) * (_cycle(rng, 2, 6) < rng.uniform(0.3, 0.7))


def _bell(rng: Generator) -> FloatArray:
    partials = rng.uniform(300, 1200) * np.array([[1], [2.76], [5.4]])
    ring: FloatArray = np.sin(2 * np.pi * partials * _TIME).sum(axis=0)
    return ring * np.exp(-rng.uniform(2, 6) * _cycle(rng, 0.7, 3))


def _bird(rng: Generator) -> FloatArray:
    cycle = _cycle(rng, 3, 9)
    swell: FloatArray = np.sin(np.pi * cycle) ** 4
    return _tone(rng.uniform(1400, 3500) * (1 + rng.uniform(-0.7, 0.9) * cycle), 1) * swell


def _engine(rng: Generator) -> FloatArray:
    return _tone(rng.uniform(50, 220) * (1 + rng.uniform(-0.2, 0.3) * _TIME), 14) * (1.5 - _cycle(rng, 8, 25))


def _knocking(rng: Generator) -> FloatArray:
    low = rng.uniform(100, 900)
    return _noise(rng, low, 2 * low) * np.exp(-rng.uniform(5, 18) * _cycle(rng, 2, 6))


def _siren(rng: Generator) -> FloatArray:
    return _tone(rng.uniform(500, 1500) * (1 + rng.uniform(0.05, 0.35) * np.sin(2 * np.pi * _cycle(rng, 0.5, 4))), 3)


_SOUNDS: dict[str, Callable[[Generator], FloatArray]] = {
    "Alarm": _alarm,
    "Bell": _bell,
    "Bird": _bird,
    "Engine": _engine,
    "Knocking": _knocking,
    "Siren": _siren,
}


def _cycle(rng: Generator, slowest: float, fastest: float) -> FloatArray:
    """A ramp from 0 to 1 that repeats at a random rate between the two, in hertz."""
    return (rng.uniform(slowest, fastest) * _TIME + rng.random()) % 1


def _tone(pitch: FloatArray, harmonics: int) -> FloatArray:
    order = np.arange(1, harmonics + 1)[:, None]
    tone: FloatArray = (np.sin(2 * np.pi * order * np.cumsum(pitch) / RATE) / order).sum(axis=0)
    return tone


def _noise(rng: Generator, low: float, high: float) -> FloatArray:
    band = signal.butter(2, [low, high], "bandpass", fs=RATE, output="sos")
    return np.asarray(signal.sosfilt(band, rng.normal(size=len(_TIME))), dtype=np.float64)


def _unit_power(sound: FloatArray) -> FloatArray:
    return sound / float(sound.std())
