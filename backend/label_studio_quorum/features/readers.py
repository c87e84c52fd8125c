"""Which of a task's inputs the model reads, and with what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import table, vectors
from label_studio_quorum.features.extractor import Extractor, find_extractor, names_for
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.settings import Settings

TABLE, VECTORS = "table", "vectors"
DEFAULT_BY_KIND = {"audio": "whisper-tiny", "text": "minilm", "image": "dinov2-small", "table": TABLE}
MAX_INPUTS = 12
"""Of a config that shows more, the first are read."""


@dataclass(frozen=True)
class Reader:
    input: Input
    name: str
    """As the `features` setting has it."""
    extractor: Extractor | None = None
    """None for a table or a vector, which is read in place."""

    @property
    def version(self) -> str:
        if self.extractor:
            return self.extractor.version
        return table.VERSION if self.input.kind == "table" else vectors.VERSION


@dataclass(frozen=True)
class Block:
    """One input's features for all tasks."""

    reader: Reader
    features: Features
    columns: tuple[table.Column, ...] = ()


@dataclass(frozen=True)
class Readers:
    chosen: tuple[Reader, ...]
    seeks_vectors: bool
    """Whether vectors that turn up in the tasks' data are read as well."""
    shown: tuple[Input, ...]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(reader.name for reader in self.chosen)) or VECTORS

    def for_tasks(self, data: Iterable[Mapping[str, object]]) -> tuple[Reader, ...]:
        taken = [shown.name for shown in self.shown if shown.kind]
        key = vectors.find_key(data, taken) if self.seeks_vectors else None
        return self.chosen if key is None else (*self.chosen, _vector_reader(key))


def choose_readers(inputs: Sequence[Input], settings: Settings) -> Readers | None:
    """None to run without a model. The `features` setting, if there is one, lists all that is read."""
    if settings.features is None:
        defaults = tuple(islice(chain.from_iterable(_default_readers(shown, settings) for shown in inputs), MAX_INPUTS))
        # Only the default method learns to pass over an input that tells nothing.
        return Readers(defaults, settings.method == "quorum" or not defaults, tuple(inputs))
    names = settings.feature_names
    if [name.lower() for name in names] == ["none"]:
        return None
    chosen = tuple(chain.from_iterable(_named_readers(name, inputs) for name in names if name != VECTORS))
    return Readers(chosen[:MAX_INPUTS], VECTORS in names, tuple(inputs))


def read_in_place(reader: Reader, data: Iterable[Mapping[str, object]]) -> Block:
    """For a reader that has no extractor."""
    values = map(reader.input.value, data)
    if reader.input.kind == "vector":
        packed = list(map(vectors.pack, values))
        return Block(reader, vectors.vector_features(packed, vectors.usual_width(packed)))
    tables = [table.cells_of(value) for value in values]
    columns = table.columns_of(tables)
    return Block(reader, table.table_features(columns, tables), columns)


def _default_readers(shown: Input, settings: Settings) -> list[Reader]:
    """One, or none for data that no model knows. On audio, a paper's method has its paper's features."""
    is_papers = shown.kind == "audio" and settings.method != "quorum"
    name = settings.recipe.audio_features if is_papers else DEFAULT_BY_KIND.get(shown.kind or "")
    return _named_readers(name, [shown]) if name else []


def _named_readers(name: str, inputs: Sequence[Input]) -> list[Reader]:
    plugin, _, key = name.partition(":")
    if plugin == VECTORS and key:
        return [_vector_reader(key.removeprefix("$"))]
    extractor = None if name == TABLE else find_extractor(name)
    kind = extractor.kind if extractor else name == TABLE and "table"
    if readers := [Reader(shown, name, extractor) for shown in inputs if shown.kind == kind]:
        return readers
    kinds = list(dict.fromkeys(shown.kind for shown in inputs if shown.kind))
    allowed = [*names_for(kinds, plugin), *[TABLE] * ("table" in kinds), "none"]
    raise QuorumError(
        f"features is {name[:60]!r}; for {' and '.join(kinds) or 'this'} data, write it as {' or '.join(allowed)}, "
        f"or as {VECTORS}:KEY for vectors in the tasks' data"
    )


def _vector_reader(key: str) -> Reader:
    return Reader(Input("vector", key), f"{VECTORS}:{key}")
