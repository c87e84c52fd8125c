"""The default audio extractor: the first two encoder layers of Whisper tiny, pooled over time.

Later layers specialise in words, and tell sounds and emotions apart no better.
"""

import threading
from typing import Any, BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import ExtractorUnavailable, cache_dir
from label_studio_quorum.files import replacing
from quorum_plugins.audio.whisper_weights import find_weights
from quorum_plugins.runtime import open_session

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
        self._lock = threading.Lock()
        self._session: Any = None

    def prepare(self) -> None:
        self._encoder()

    def extract(self, file: BinaryIO) -> FeatureArray:
        from quorum_plugins.audio.decode import mono_windows

        encoder = self._encoder()
        steps, sums, squares = 0, np.zeros(()), np.zeros(())
        for samples in mono_windows(file, RATE, WINDOW):
            (hidden,) = encoder.run(None, {"power": power_spectrogram(samples)})
            steps += len(hidden)
            sums = sums + hidden.sum(axis=0, dtype=np.float64)
            squares = squares + np.einsum("sd,sd->d", hidden, hidden, dtype=np.float64)
        mean = sums / steps
        return np.concatenate([mean, np.sqrt((squares / steps - mean**2).clip(0))], dtype=np.float32)

    def _encoder(self) -> Any:
        with self._lock:
            if self._session is None:
                self._session = self._load()
            return self._session

    def _load(self) -> Any:
        path = cache_dir() / "models" / f"{self.version}.onnx"
        if not path.exists():
            from quorum_plugins.audio.whisper_graph import build_graph

            graph = build_graph(find_weights(), RATE, BINS)
            try:
                with replacing(path) as file:
                    file.write(graph)
            except QuorumError as error:
                raise ExtractorUnavailable(f"{error}, and name it in QUORUM_CACHE_DIR") from None
        try:
            return open_session(path)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ExtractorUnavailable(f"cannot load {path} ({error}); delete it, and it is built again") from None


def power_spectrogram(samples: FeatureArray) -> FeatureArray:
    """Framed as Whisper does it, but with at least one frame. Shape (frames, BINS)."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FRAME // 2, "reflect"), FRAME)[::HOP]
    spectrum = np.fft.rfft(frames[: max(1, len(samples) // HOP)] * _HANN)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)
