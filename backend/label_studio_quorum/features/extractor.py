"""The contract between Quorum and an extractor, and finding those that are installed."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import BinaryIO, Protocol

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.errors import QuorumError

ENTRY_POINT_GROUP = "quorum.features"


class ExtractorUnavailable(QuorumError):
    """The extractor cannot run at all, for example because its weights are missing."""


class UnreadableMedia(QuorumError):
    """One task's file cannot be turned into features."""


class MediaUnavailable(UnreadableMedia):
    """The file could not be fetched this time. A later try may work."""


class Extractor(Protocol):
    """Constructed with no arguments, cheaply and with no I/O."""

    @property
    def kind(self) -> str:
        """The kind of data that it reads: `audio`, `image`, or `text`, which comes as a file of plain UTF-8."""

    @property
    def version(self) -> str:
        """The key of cached vectors: it names the extractor, and changes whenever its vectors would."""

    def prepare(self) -> None:
        """Load or download what `extract` needs, unless that is done already. Raises `ExtractorUnavailable`."""

    def extract(self, file: BinaryIO) -> FeatureArray:
        """One finite vector, always of the same length. Safe to call from several threads. Raises `UnreadableMedia`."""


def fault_in(vector: FeatureArray, width: int) -> str | None:
    """A plugin or an operator's model may break the contract, which must cost only that one task's features."""
    if len(vector) != width:
        return f"the extractor gives it {len(vector):,} numbers and others {width:,}; use an output of a fixed length"
    return None if np.isfinite(vector).all() else "the extractor gives it numbers that are not finite; check the file"


def find_extractor(name: str) -> Extractor | None:
    """None if none of that name is installed."""
    # Every annotator can edit the settings, so a name only ever picks among what the operator has installed.
    plugin = name.partition(":")[0]
    return _load(plugin).get(name) if plugin in _installed() else None


def names_for(kinds: Collection[str | None], plugin: str) -> list[str]:
    """For a refusal: what `plugin` offers for these kinds of data or else, to keep it short, one name from each."""
    if plugin in _installed() and (names := _reading(plugin, kinds)):
        return names
    names = []
    for other in sorted(_installed()):
        with suppress(ExtractorUnavailable):
            names += _reading(other, kinds)[:1]
    return names


@cache
def _installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


@cache
def _load(plugin: str) -> dict[str, Extractor]:
    """An entry point's extractors by name. One instance a process, so that projects share the loaded weights.

    It points at a class, or at a mapping from variants to constructors, which are then named `plugin:variant`, or at
    a function that returns such a mapping.
    """
    try:
        target = _installed()[plugin].load()
        made = target if isinstance(target, Mapping) else target()
        if isinstance(made, Mapping):
            return {f"{plugin}:{variant}": construct() for variant, construct in made.items()}
        return {plugin: made}
    except ImportError as error:
        raise ExtractorUnavailable(f"the extractor {plugin} cannot be imported ({error}); install it again") from error


def _reading(plugin: str, kinds: Collection[str | None]) -> list[str]:
    return [name for name, extractor in _load(plugin).items() if extractor.kind in kinds]
