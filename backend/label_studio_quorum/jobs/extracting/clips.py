"""Computing the vector of one clip, text or image: fetch, extract, cache."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from typing import Any, BinaryIO, TypedDict

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.features import ExtractorUnavailable, find_extractor
from label_studio_quorum.features.readers import Reader
from label_studio_quorum.features.text import MAX_STORED_BYTES, TextForm
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.running.process import CORES
from label_studio_quorum.label_studio.media import MAX_BYTES, MediaFetcher
from label_studio_quorum.store.features import cache_vector

_MAX_BYTES = {"text": MAX_STORED_BYTES, "image": 2**30}

# Shared by all projects.
_cores = threading.Semaphore(CORES)


class Work(TypedDict):
    """Plain JSON, so that another process can do it."""

    extractor: str
    kind: str
    version: str
    key: str
    """With `version`, where the vector is cached."""
    task_id: int
    pieces: list[str]
    """Addresses, or the text itself. Several give the mean of their vectors."""
    text: dict[str, Any] | None
    """The fields of a `TextForm`."""


def work_for(reader: Reader, key: str, task_id: int, data: dict[str, Any]) -> Work:
    shown = reader.input
    return Work(
        extractor=reader.name,
        kind=str(shown.kind),
        version=reader.version,
        key=key,
        task_id=task_id,
        pieces=shown.pieces(data),
        text=asdict(shown.text) if shown.text else None,
    )


def compute_clip(context: Context, work: Work) -> FeatureArray:
    """Raises `ExtractorUnavailable` if no clip can be computed with this extractor, and `UnreadableMedia`."""
    extractor = find_extractor(work["extractor"])
    if extractor is None or extractor.version != work["version"]:
        raise ExtractorUnavailable(f"this process lacks {work['version']}; install the same extractors everywhere")
    try:
        extractor.prepare()
    except ExtractorUnavailable:
        raise
    except Exception as error:
        raise ExtractorUnavailable(f"the extractor {work['extractor']} failed to start ({error})") from error
    vectors = []
    for piece in work["pieces"]:
        with _open(context, work, piece) as file, _cores:
            vectors.append(extractor.extract(file))
    vector = np.asarray(np.mean(vectors, axis=0), np.float32)
    cache_vector(context.store, work["version"], work["key"], vector)
    return vector


@contextmanager
def _open(context: Context, work: Work, piece: str) -> Iterator[BinaryIO]:
    text = TextForm(**work["text"]) if work["text"] else None
    if text and not text.linked:
        yield io.BytesIO(text.words(piece))
    else:
        with _fetcher(context, _MAX_BYTES.get(work["kind"], MAX_BYTES)).open(piece, work["task_id"]) as file:
            yield io.BytesIO(text.words(file.read())) if text else file


@lru_cache(maxsize=8)
def _fetcher(context: Context, max_bytes: int) -> MediaFetcher:
    """Loading the certificates takes longer than a clip does. It keeps no connection open, so it is never closed."""
    client = context.client
    return MediaFetcher(client.url, client.auth, context.config.media_hosts, max_bytes=max_bytes)
