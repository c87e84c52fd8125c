"""A project's features: taken from the cache, or computed in the background, once for each clip or text."""

import io
import logging
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

import numpy as np
from sqlalchemy import Connection, select

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import (
    Extractor,
    ExtractorUnavailable,
    MediaUnavailable,
    UnreadableMedia,
    choose_extractor,
)
from label_studio_quorum.features.text import MAX_STORED_BYTES
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.media import MAX_BYTES, MediaFetcher
from label_studio_quorum.saved_model import Maker
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.features import cache_vector, cached_vectors, media_key
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import ProjectRow, TaskRow

log = logging.getLogger(__name__)

# Waits before another try, doubled at each failure. Even a 404 can pass, when an admin adds the missing storage.
PASSING_FAULT_SECONDS = 10.0
LASTING_FAULT_SECONDS = 300.0
LONGEST_RETRY_SECONDS = 6 * 3600.0

# Shared by all projects, so that half the machine stays free for syncs and for a Label Studio beside them.
_cores = threading.Semaphore(max(1, (os.cpu_count() or 1) // 2))


def extractor_for(label_config: str, settings: Settings) -> Extractor | None:
    kind = inputs_of(label_config)[0].kind
    return choose_extractor(settings.extractor_name(kind), kind)


def maker_for(label_config: str, settings: Settings) -> Maker | None:
    return Maker.of(settings, inputs_of(label_config)[0].kind)


def stored_features(store: Store, connection: Connection, project: ProjectRow) -> Features | None:
    """Those that are in the cache, for a reader that has no mirror."""
    if (extractor := extractor_for(project.label_config, Settings(**project.settings))) is None:
        return None
    query = select(TaskRow.deleted, TaskRow.data).filter_by(project=project.key).order_by(TaskRow.number)
    mirror = SimpleNamespace(project=project, task_revision=0, tasks=connection.execute(query))
    table = FeatureTable(store, cast(Mirror, mirror), extractor)
    table.refresh()
    return table.features()


class FeatureTable:
    """The vectors of a mirror's tasks, as far as they are known."""

    def __init__(self, store: Store, mirror: Mirror, extractor: Extractor) -> None:
        self._store = store
        self._mirror = mirror
        self._input = inputs_of(mirror.project.label_config)[0]
        self._version = extractor.version
        self._revision = -1
        self._values: FeatureArray = np.zeros((0, 0), dtype=np.float32)
        self._known = np.zeros(0, dtype=bool)
        self._keys: list[str | None] = []
        self.missing: dict[str, list[int]] = {}
        """Task numbers by the key of their clip."""

    def refresh(self) -> bool:
        """Follow new, edited and deleted tasks. Tells whether there were any."""
        if self._revision == self._mirror.task_revision:
            return False
        self._revision = self._mirror.task_revision
        keys = [None if task.deleted else self._key(task.data) for task in self._mirror.tasks]
        added = len(keys) - len(self._keys)
        unchanged = np.array([old == new for old, new in zip(self._keys, keys, strict=False)], dtype=bool)
        self._known = np.pad(self._known & unchanged, (0, added))
        self._values = np.pad(self._values, ((0, added), (0, 0)))
        self._values[~self._known] = 0
        self._keys, self.missing = keys, {}
        for number in np.flatnonzero(~self._known).tolist():
            if key := keys[number]:
                self.missing.setdefault(key, []).append(number)
        for key, vector in cached_vectors(self._store, self._version, self.missing):
            self.fill(key, vector)
        return True

    def fill(self, key: str, vector: FeatureArray) -> None:
        if not self._values.shape[1]:
            self._values = np.zeros((len(self._keys), len(vector)), dtype=np.float32)
        numbers = self.missing.pop(key, [])
        self._values[numbers], self._known[numbers] = vector, True

    def features(self) -> Features | None:
        return Features(self._values, self._known.copy()) if self._known.any() else None

    def _key(self, data: dict[str, Any]) -> str:
        # The same string gives other words as a page than as plain text, and others again as an address.
        return media_key(f"{self._input.text or ''}{self._input.media(data)}")


@dataclass
class Clip:
    key: str
    task_id: int
    media: str
    """Its address, or the text itself."""
    reason: str = ""
    wait: float = 0.0
    retry_at: float = 0.0


class FeatureJob:
    """Fills a `FeatureTable`. Only `_work` runs in the background; it calls `on_done` when it runs out of clips."""

    def __init__(self, context: Context, mirror: Mirror, extractor: Extractor, on_done: Callable[[], None]) -> None:
        self._context = context
        self._mirror = mirror
        self._input = inputs_of(mirror.project.label_config)[0]
        self._extractor = extractor
        self._on_done = on_done
        self._table = FeatureTable(context.store, mirror, extractor)
        self._clips: dict[str, Clip] = {}
        self._waiting: deque[Clip] = deque()
        self._finished: deque[tuple[str, FeatureArray]] = deque()
        self._working = False
        self._prepare_at = 0.0
        self.unavailable: str | None = None
        """Why the extractor cannot run."""

    @property
    def busy(self) -> bool:
        return self._working or bool(self._finished)

    def collect(self) -> Features | None:
        """Take in what has been computed, and set the rest going."""
        if self._table.refresh():
            self._list_clips()
        while self._finished:
            key, vector = self._finished.popleft()
            self._table.fill(key, vector)
            self._clips.pop(key, None)
        now = time.monotonic()
        if not self.busy and now >= self._prepare_at:
            self._waiting.clear()
            self._waiting.extend(clip for clip in self._clips.values() if now >= clip.retry_at)
            if self._waiting:
                self._working = True
                threading.Thread(target=self._work, name="features", daemon=True).start()
        return self._table.features()

    def failures(self) -> dict[int, str]:
        """Why files could not be read, by task id."""
        return {
            self._mirror.tasks[number].id: clip.reason
            for clip in self._clips.values()
            if clip.reason
            for number in self._table.missing[clip.key]
        }

    def stop(self) -> None:
        self._waiting.clear()

    def _list_clips(self) -> None:
        tasks = [(key, self._mirror.tasks[numbers[0]]) for key, numbers in self._table.missing.items()]
        # Answered tasks teach the model. Shuffling the rest lets a part of them stand for the whole.
        random.Random(0).shuffle(tasks)
        tasks.sort(key=lambda pair: not pair[1].authors)
        self._clips = {
            key: self._clips.get(key) or Clip(key, task.id, self._input.media(task.data)) for key, task in tasks
        }

    def _work(self) -> None:
        config, client = self._context.config, self._context.client
        limit = MAX_STORED_BYTES if self._input.text else MAX_BYTES
        try:
            self._extractor.prepare()
            self.unavailable = None
            with closing(MediaFetcher(client.url, client.auth, config.media_hosts, max_bytes=limit)) as fetcher:
                while self._waiting:
                    self._compute(self._waiting.popleft(), fetcher)
        except Exception as error:
            if not isinstance(error, ExtractorUnavailable):
                log.exception("The feature extractor failed")
            self.unavailable = str(error)
            self._prepare_at = time.monotonic() + LASTING_FAULT_SECONDS
        finally:
            self._working = False
            self._on_done()

    def _compute(self, clip: Clip, fetcher: MediaFetcher) -> None:
        try:
            if not clip.media:
                raise UnreadableMedia(f"its data has no text for {self._input.template}")
            with self._open(clip, fetcher) as file, _cores:
                vector = self._extractor.extract(file)
        except Exception as error:
            # Whatever one file does to an extractor, it costs only its own features.
            if not isinstance(error, QuorumError):
                log.exception("The feature extractor failed on task %d", clip.task_id)
            first = PASSING_FAULT_SECONDS if isinstance(error, MediaUnavailable) else LASTING_FAULT_SECONDS
            clip.wait = min(max(first, 2 * clip.wait), LONGEST_RETRY_SECONDS)
            clip.retry_at, clip.reason = time.monotonic() + clip.wait, str(error) or type(error).__name__
        else:
            cache_vector(self._context.store, self._extractor.version, clip.key, vector)
            self._finished.append((clip.key, vector))

    @contextmanager
    def _open(self, clip: Clip, fetcher: MediaFetcher) -> Iterator[BinaryIO]:
        text = self._input.text
        if text and not text.linked:
            yield io.BytesIO(text.words(clip.media))
        else:
            with fetcher.open(clip.media, clip.task_id) as file:
                yield io.BytesIO(text.words(file.read())) if text else file
