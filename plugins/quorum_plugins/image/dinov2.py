"""The default image extractor: DINOv2 small, which was trained without labels and so favours no set of classes."""

from typing import BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.built import Built
from quorum_plugins.runtime import open_session
from quorum_plugins.weights import WEIGHTS, Published

MODEL = Published(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    "QUORUM_DINOV2_WEIGHTS",
)
PATCH = 14
GRID = 14
"""The publisher crops 16 by 16 patches out of 18. Here nothing is cropped: what is asked about may be at the edge."""
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Dinov2Small:
    """Gives 768 numbers: the last layer's summary token, which is the publisher's vector, then its mean patch."""

    kind = "image"
    version = "dinov2-small-1"

    def __init__(self) -> None:
        self._encoder = Built(f"{self.version}.onnx", _build, open_session)

    def prepare(self) -> None:
        self._encoder.get()

    def extract(self, file: BinaryIO) -> FeatureArray:
        from quorum_plugins.image.decode import pixels

        (hidden,) = self._encoder.get().run(None, {"patches": patches_of(pixels(file, GRID * PATCH))})
        return np.concatenate([hidden[0], hidden[1:].mean(axis=0)], dtype=np.float32)


def patches_of(pixels: FeatureArray) -> FeatureArray:
    """From shape (side, side, 3) to (patches, 3 * PATCH**2), row by row."""
    grid = len(pixels) // PATCH
    scaled = (pixels / 255 - np.array(MEAN, np.float32)) / np.array(SPREAD, np.float32)
    return np.asarray(scaled.reshape(grid, PATCH, grid, PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(grid**2, -1))


def _build() -> bytes:
    from quorum_plugins.image.dinov2_graph import build_graph

    return build_graph(MODEL.find(), GRID)
