"""The extractors `opensmile:<set>`: openSMILE's own functionals, for those who install it and may use it."""

import threading
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray
from label_studio_quorum.features import ExtractorUnavailable
from quorum_plugins.audio.pieces import RATE, mean_over_pieces

# Some sets answer anything shorter with NaN.
MIN_SAMPLES = RATE // 10

# openSMILE does not promise that its library may be called from several threads.
_lock = threading.Lock()


class OpenSmile:
    kind = "audio"

    def __init__(self, feature_set: str) -> None:
        self.version = f"opensmile-2.6-{feature_set}-1"
        self._feature_set = feature_set
        self._smile: Any = None

    def prepare(self) -> None:
        with _lock:
            if self._smile is None:
                self._smile = self._load()

    def extract(self, file: BinaryIO) -> FeatureArray:
        return mean_over_pieces(file, self.describe)

    def describe(self, samples: FeatureArray) -> FloatArray:
        """The functionals of samples at 16 kHz."""
        self.prepare()
        # openSMILE turns samples into 16-bit integers, and those out of range would wrap around.
        samples = np.pad(samples.clip(-1, 1 - 2**-15), (0, max(0, MIN_SAMPLES - len(samples))))
        with _lock:
            values = self._smile(samples, RATE)
        return np.asarray(np.nan_to_num(values.ravel(), posinf=0, neginf=0), np.float64)

    def _load(self) -> Any:
        try:
            import opensmile
        except (ImportError, OSError) as error:
            raise ExtractorUnavailable(
                f"openSMILE cannot be loaded ({error}). Its licence allows no commercial use; if that suits you, run "
                "pip install 'label-studio-quorum[opensmile]', and otherwise set features to is09 or avec"
            ) from None
        # Given a string, openSMILE would read it as the path of a config, and configs can write files.
        return opensmile.Smile(opensmile.FeatureSet[self._feature_set], opensmile.FeatureLevel.Functionals)


# All but the sets that openSMILE has deprecated. They are listed so that a setting is checked without importing it.
SETS = {
    name: partial(OpenSmile, name)
    for name in ("IS09", "IS10", "IS11", "IS12", "IS13", "ComParE_2016", "GeMAPSv01b", "eGeMAPSv02", "emobase")
}
