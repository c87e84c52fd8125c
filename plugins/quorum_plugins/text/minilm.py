"""The default text extractor: a multilingual sentence encoder, pooled over tokens at four depths.

The last layer is trained to match paraphrases, and drops wording and tone that a classifier can use.
"""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.built import Built
from quorum_plugins.runtime import open_session
from quorum_plugins.text.reading import read_text
from quorum_plugins.weights import WEIGHTS, Published

TOKENIZER = "tokenizer.json"
MODEL = Published(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    {
        WEIGHTS: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
        TOKENIZER: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    },
    "QUORUM_MINILM_WEIGHTS",
)
# The model was trained on at most 128 tokens, of which two mark the start and the end.
WINDOW = 126
MAX_WINDOWS = 4


class MiniLm:
    """Gives 1,536 numbers: the mean over tokens of layers 3, 6, 9 and 12. The last 384 are the publisher's vector."""

    kind = "text"
    version = "minilm-1"

    def __init__(self) -> None:
        self._tokenizer = Built(f"{self.version}.json", lambda: MODEL.find(TOKENIZER).read_bytes(), _open_tokenizer)
        self._encoder = Built(f"{self.version}.onnx", _build, open_session)

    def prepare(self) -> None:
        self._tokenizer.get()
        self._encoder.get()

    def extract(self, file: BinaryIO) -> FeatureArray:
        start, *tokens, end = self._tokenizer.get().encode(read_text(file)).ids
        kept = np.array(tokens[: MAX_WINDOWS * WINDOW], np.int64)
        # Texts are never batched: integer products are scaled to their whole input, so one would sway another.
        hidden = [
            self._encoder.get().run(None, {"tokens": np.concatenate([[start], window, [end]])})[0]
            for window in np.array_split(kept, math.ceil(len(kept) / WINDOW) or 1)
        ]
        return np.asarray(np.concatenate(hidden).mean(axis=0), np.float32)


def _build() -> bytes:
    from quorum_plugins.text.minilm_graph import build_graph

    return build_graph(MODEL.find())


def _open_tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    return tokenizer
