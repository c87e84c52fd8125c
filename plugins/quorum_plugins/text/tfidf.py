"""Text features that need no download: how often each run of three to five letters occurs."""

from functools import cache
from typing import Any, BinaryIO

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.text.reading import read_text

BUCKETS = 4096


class Tfidf:
    """Gives the term frequencies, hashed into 4,096 numbers.

    A vector is cached, so it cannot depend on other texts. The inverse document frequencies come from the methods,
    which divide each column by its spread over the project's tasks.
    """

    kind = "text"
    version = "tfidf-1"

    def prepare(self) -> None:
        _counter()

    def extract(self, file: BinaryIO) -> FeatureArray:
        counts = _counter().transform([read_text(file)]).toarray()[0]
        damped = np.sign(counts) * np.log1p(np.abs(counts))
        # Terms are hashed with a sign, so those of a very short text can cancel out.
        return np.asarray(damped / (np.linalg.norm(damped) or 1), np.float32)


@cache
def _counter() -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    # Unlike words, runs of letters also serve languages that inflect a lot or are written without spaces.
    return HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=BUCKETS, norm=None)
