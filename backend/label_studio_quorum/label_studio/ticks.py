"""Questions whose answer is a set of ticks, and the one spelling that each such set has."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from label_studio_quorum.label_studio.questions import BLANK, BLANK_NAME, Condition, Data, Question, Value
from label_studio_quorum.label_studio.tags import VARIABLE, look_up

Path = tuple[str, ...]


@dataclass(frozen=True)
class Ticks(Question):
    """Several choices, paths through a tree of choices, or choices from the task's data.

    A label is the JSON list of the ticks, sorted, or the choice itself where only one can be ticked and it is no path.
    """

    paths: tuple[Path, ...] = ()
    """Those in the label config. With none, and no `source`, any path is taken."""
    source: str = ""
    """The variable of the task's data that holds further choices."""
    nested: bool = False
    """A tick is stored as its whole path."""
    most: int | None = None

    @cached_property
    def varies(self) -> bool:
        return bool(self.source) or any(is_variable(part) for path in self.paths for part in path)

    @property
    def asks_what_applies(self) -> bool:
        return self.most != 1 or super().asks_what_applies

    @property
    def choices(self) -> tuple[str, ...]:
        return () if self.varies else tuple(path[-1] for path in self.paths)

    def offered(self, data: Data) -> list[Any]:
        """A task's choices in order, as they are stored."""
        paths = [tuple(_filled(part, data) for part in path) for path in self.paths] if self.varies else [*self.paths]
        paths += _paths_in(look_up(data, self.source)) if self.source else []
        return [list(path) if self.nested else path[-1] for path in paths]

    def label_for(self, value: Value) -> str | None:
        if not isinstance(value, list):
            return None
        if self._is_plain:
            return value[0] if len(value) == 1 else None if value else BLANK
        return as_key(value)

    def value_for(self, label: str) -> list[Any]:
        return [label] if self._is_plain and label != BLANK else _ticks_in(label)

    def key_for(self, value: Value, data: Data) -> str | None:
        if not isinstance(value, list) or len(value) > (self.most or len(value)) or not (value or self.optional):
            return None
        if self.varies:
            offered = self.offered(data)
            # After an edit of the task's choices, an answer that names one which is gone says nothing.
            known = [offered.index(tick) + 1 for tick in value if tick in offered]
            return as_key(known) if len(known) == len(value) else None
        known = [tick for tick in value if not self.paths or as_key([tick]) in self._offered]
        return as_key(known) if known or not value else None

    def label_of(self, key: str, data: Data) -> str | None:
        if not self.varies:
            return self.label_for(json.loads(key)) if self._is_plain else key
        offered, places = self.offered(data), json.loads(key)
        return self.label_for([offered[at - 1] for at in places]) if max(places, default=0) <= len(offered) else None

    def in_words(self, label: str) -> str:
        return _spoken(self.value_for(label))

    def key_in_words(self, key: str) -> str:
        return _spoken(_ticks_in(key))

    def decoy_in(self, key: str, decoys: Collection[str]) -> str | None:
        return next((one for one in decoys if Condition((), frozenset([one])).met_by(json.loads(key))), None)

    def item(self, label: str) -> Data | None:
        return self._item({self.type: self.value_for(label)})

    @property
    def _is_plain(self) -> bool:
        return self.most == 1 and not self.nested

    def _read(self, given: Data) -> Value | None:
        ticks = given.get(self.type)
        if not isinstance(ticks, list):
            return None
        paths = [tick if isinstance(tick, list) else [tick] for tick in ticks]
        if not all(path and all(isinstance(part, str | int) for part in path) for path in paths):
            return None
        return [list(map(str, path)) if self.nested else str(path[-1]) for path in paths]


def as_key(ticks: Collection[Any]) -> str:
    """One spelling for a set of ticks, whatever order they were ticked in."""
    return json.dumps([tick for tick, _ in groupby(sorted(ticks))], ensure_ascii=False)


def _ticks_in(text: str) -> list[Any]:
    """Any other text than a list is one tick: a decoy, or a label from before the question took several."""
    with suppress(ValueError):
        if isinstance(ticks := json.loads(text), list):
            return ticks
    return [] if text == BLANK else [text]


def _spoken(ticks: list[Any]) -> str:
    words = (
        " > ".join(map(str, tick)) if isinstance(tick, list) else tick if isinstance(tick, str) else f"choice {tick}"
        for tick in ticks
    )
    return ", ".join(words) or BLANK_NAME


def is_variable(choice: str) -> bool:
    """`$5` is a price."""
    return bool(VARIABLE.fullmatch(choice)) and not choice[1].isdigit()


def _filled(part: str, data: Data) -> str:
    return str(look_up(data, part[1:])) if is_variable(part) else part


def _paths_in(choices: object, above: Path = ()) -> list[Path]:
    paths: list[Path] = []
    for choice in choices if isinstance(choices, list) else ():
        if isinstance(choice, dict):
            path = (*above, str(choice.get("alias") or choice.get("value", "")))
            paths += [path, *_paths_in(choice.get("children"), path)]
    return paths
