"""The features of a project's tasks, as far as they are known."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FeatureArray
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.features.extractor import fault_in
from label_studio_quorum.features.joining import join
from label_studio_quorum.features.readers import Block, Reader, Readers, read_in_place
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.features import cached_vectors, media_key

Slot = tuple[str, str]
"""An extractor's version and a clip's key: where a vector is cached."""

_LACKS = {"table": "no table with a telling cell", "vector": "no list of finite numbers, as long as the others',"}


class FeatureTable:
    def __init__(self, store: Store, readers: Readers) -> None:
        self._readers = readers
        self._extracted = [_Extracted(store, reader) for reader in readers.chosen if reader.extractor]
        self._in_place: list[Block] = []
        self._joined: tuple[BoolArray, Features | None] | None = None
        self._empty: dict[int, str] = {}

    @property
    def reads(self) -> bool:
        """Whether the tasks have any data that a model knows."""
        return bool(self._extracted or self._in_place)

    def refresh(self, data: Callable[[], Iterable[dict[str, Any]]]) -> None:
        """Follow new, edited and deleted tasks. `data` goes over each task's, which is empty if it is deleted.

        It is called several times, so that an export need not hold all the tasks' data at once.
        """
        self._joined = None
        readers = self._readers.for_tasks(data())
        self._in_place = [read_in_place(reader, data()) for reader in readers if not reader.extractor]
        known = [block.features.known for block in self._in_place] + [one.refresh(data()) for one in self._extracted]
        readable = np.logical_or.reduce(known)
        lacks = [f"{_LACKS.get(str(reader.input.kind), 'no text')} for {reader.input.template}" for reader in readers]
        lacking = enumerate(data()) if readers and not readable.all() else ()
        numbers = [number for number, one in lacking if one and not readable[number]]
        self._empty = dict.fromkeys(numbers, f"its data has {' and '.join(lacks)}")

    def problems(self) -> dict[int, str]:
        """Why a task has no features though nothing is `missing`, by its number."""
        return self._empty | {number: why for extracted in self._extracted for number, why in extracted.odd.items()}

    def missing(self) -> Iterator[tuple[Slot, Reader, list[int]]]:
        """What is not in the cache, with the numbers of the tasks that need it."""
        for extracted in self._extracted:
            for key, numbers in extracted.missing.items():
                yield (extracted.version, key), extracted.reader, numbers

    def fill(self, slot: Slot, vector: FeatureArray) -> None:
        self._joined = None
        for extracted in self._extracted:
            if extracted.version == slot[0]:
                extracted.fill(slot[1], vector)

    def features(self, expected: Collection[Slot] = ()) -> Features | None:
        """A task with an input that is still `expected` is not judged by its others."""
        blocks = [*(extracted.block for extracted in self._extracted), *self._in_place]
        waiting = np.zeros(len(blocks[0].features.known) if blocks else 0, bool)
        for slot, _, numbers in self.missing() if len(blocks) > 1 else ():
            if slot in expected:
                waiting[numbers] = True
        if self._joined is None or not np.array_equal(self._joined[0], waiting):
            self._joined = waiting, join(blocks, waiting)
        return self._joined[1]


class _Extracted:
    """The vectors of one input."""

    def __init__(self, store: Store, reader: Reader) -> None:
        self._store = store
        self.reader = reader
        self.version = reader.version
        self._values: FeatureArray = np.zeros((0, 0), dtype=np.float32)
        self._known = np.zeros(0, dtype=bool)
        self._keys: list[str | None] = []
        self.missing: dict[str, list[int]] = {}
        """Task numbers by the key of their clip."""
        self.odd: dict[int, str] = {}
        """Why a task's vector cannot be used, by its number."""

    @property
    def block(self) -> Block:
        return Block(self.reader, Features(self._values, self._known))

    def refresh(self, data: Iterable[dict[str, Any]]) -> BoolArray:
        """Tells which tasks have this input."""
        keys = [self._key(one) for one in data]
        added = len(keys) - len(self._keys)
        unchanged = np.array([old == new for old, new in zip(self._keys, keys, strict=False)], dtype=bool)
        self._known = np.pad(self._known & unchanged, (0, added))
        self._values = np.pad(self._values, ((0, added), (0, 0)))
        self._values[~self._known] = 0
        self._keys, self.missing, self.odd = keys, {}, {}
        for number in np.flatnonzero(~self._known).tolist():
            if key := keys[number]:
                self.missing.setdefault(key, []).append(number)
        for key, vector in cached_vectors(self._store, self.version, self.missing):
            self.fill(key, vector)
        return np.array([key is not None for key in keys], bool)

    def fill(self, key: str, vector: FeatureArray) -> None:
        if not self._values.shape[1]:
            self._values = np.zeros((len(self._keys), len(vector)), dtype=np.float32)
        numbers = self.missing.pop(key, [])
        if fault := fault_in(vector, self._values.shape[1]):
            self.odd |= dict.fromkeys(numbers, fault)
        else:
            self._values[numbers], self._known[numbers] = vector, True

    def _key(self, data: dict[str, Any]) -> str | None:
        pieces = self.reader.input.pieces(data) if data else []
        # The same string gives other words as a page than as plain text, and others again as an address.
        return media_key(str(self.reader.input.text or "") + "\n".join(pieces)) if pieces else None
