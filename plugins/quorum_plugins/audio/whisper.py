"""The default audio extractor: the first two encoder layers of Whisper tiny, pooled over time.

Later layers specialise in words, and tell sounds and emotions apart no better.
"""

from typing import BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.built import Built
from quorum_plugins.runtime import open_session
from quorum_plugins.weights import WEIGHTS, Published

MODEL = Published(
    "openai/whisper-tiny",
    "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    {WEIGHTS: "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"},
    "QUORUM_WHISPER_WEIGHTS",
)
RATE = 16_000
FRAME = 400
HOP = 160
BINS = FRAME // 2 + 1
# Attention costs the square of a window's length, so long audio is encoded in pieces shorter than Whisper's 30 s.
WINDOW = 10 * RATE

_HANN = np.hanning(FRAME + 1)[:-1].astype(np.float32)


class WhisperTiny:
    """Gives 1,536 numbers: the mean over time of both layers' outputs, then their standard deviation."""

    kind = "audio"
    version = "whisper-tiny-1"

    def __init__(self) -> None:
        self._encoder = Built(f"{self.version}.onnx", _build, open_session)

    def prepare(self) -> None:
        self._encoder.get()

    def extract(self, file: BinaryIO) -> FeatureArray:
        from quorum_plugins.audio.decode import mono_windows

        encoder = self._encoder.get()
        steps, sums, squares = 0, np.zeros(()), np.zeros(())
        for samples in mono_windows(file, RATE, WINDOW):
            (hidden,) = encoder.run(None, {"power": power_spectrogram(samples)})
            steps += len(hidden)
            sums = sums + hidden.sum(axis=0, dtype=np.float64)
            squares = squares + np.einsum("sd,sd->d", hidden, hidden, dtype=np.float64)
        mean = sums / steps
        return np.concatenate([mean, np.sqrt((squares / steps - mean**2).clip(0))], dtype=np.float32)


def _build() -> bytes:
    from quorum_plugins.audio.whisper_graph import build_graph

    return build_graph(MODEL.find(), RATE, BINS)


def power_spectrogram(samples: FeatureArray) -> FeatureArray:
    """Framed as Whisper does it, but with at least one frame. Shape (frames, BINS)."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FRAME // 2, "reflect"), FRAME)[::HOP]
    spectrum = np.fft.rfft(frames[: max(1, len(samples) // HOP)] * _HANN)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)
