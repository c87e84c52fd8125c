"""The kinds of question, and their answers as Label Studio stores them.

An answer has three forms. Its *value* is what an annotation holds. Its *label* is that value as text, for final labels
and exports. Its *key* means the same on every task, so that answers can be counted: it is the label, except where the
choices come from the task's data, which are known by their places in the task's list.
"""

import json
import math
from bisect import bisect
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from label_studio_quorum.core.scale import text_of
from label_studio_quorum.label_studio.tags import VARIABLE, look_up

Value = str | float | list[Any]
"""A choice, a number or a list of ticks. The empty list is a question that was left blank."""
Path = tuple[str, ...]
Data = dict[str, Any]

BLANK = ""
"""The label of a single choice or a number that was left blank."""
BLANK_NAME = "(no answer)"


@dataclass(frozen=True)
class Condition:
    """That one of `questions` has one of `choices` picked, or with None any choice at all."""

    questions: tuple[str, ...]
    choices: frozenset[str] | None
    wanted: bool = True

    def met_by(self, value: Value | None) -> bool:
        """Whether this answer to one of the `questions` picks such a choice."""
        picked = (
            [tick[-1] if isinstance(tick, list) else tick for tick in value] if isinstance(value, list) else [value]
        )
        return any(pick is not None and (self.choices is None or pick in self.choices) for pick in picked)


@dataclass(frozen=True)
class Question:
    """One of a fixed list of choices, and what all kinds share."""

    name: str
    about: str
    """The `to_name` of its answers."""
    labels: tuple[str, ...]
    """Those that are known beforehand, as they are stored: a choice's alias where it has one."""
    type: str = "choices"
    optional: bool = False
    """Leaving it blank is an answer."""
    conditions: tuple[Condition, ...] = ()
    """It is shown only while all of them hold."""

    @property
    def numeric(self) -> bool:
        return False

    @property
    def varies(self) -> bool:
        """Whether each task has choices of its own."""
        return False

    @property
    def asks_what_applies(self) -> bool:
        """Whether no tick at all is as good an answer as any."""
        return len(self.labels) == 1

    @property
    def choices(self) -> tuple[str, ...]:
        """Those that `decoy_labels` can name."""
        return () if self.numeric else self.labels

    def answer(self, result: object) -> Data | None:
        """The item of an annotation's or a prediction's result that answers this question."""
        items = (item for item in result if isinstance(item, dict)) if isinstance(result, list) else ()
        return next((item for item in items if self._value_of(item) is not None), None)

    def value_in(self, result: object) -> Value | None:
        return self._value_of(self.answer(result) or {})

    def label_in(self, result: object) -> str | None:
        value = self.value_in(result)
        return None if value is None else self.label_for(value)

    def label_for(self, value: Value) -> str | None:
        return value if isinstance(value, str) else BLANK if value == [] else None

    def value_for(self, label: str) -> Value:
        return [] if label == BLANK else label

    def key_for(self, value: Value, data: Data) -> str | None:
        """None for an answer that is not on offer, as when its label has been removed."""
        label = self.label_for(value)
        return label if label in self._offered or (label == BLANK and self.optional) else None

    def label_of(self, key: str, data: Data) -> str | None:
        return key

    def in_words(self, label: str) -> str:
        """For people to read."""
        return label or BLANK_NAME

    def key_in_words(self, key: str) -> str:
        return self.in_words(key)

    def decoy_in(self, key: str, decoys: Collection[str]) -> str | None:
        return key if key in decoys else None

    def item(self, label: str) -> Data | None:
        """None for a blank that this kind of tag cannot hold."""
        if self.type == "pairwise":
            return None if label == BLANK else self._item({"selected": label})
        return self._item({"choices": [] if label == BLANK else [label]})

    @cached_property
    def _offered(self) -> frozenset[str]:
        return frozenset(self.labels)

    def _item(self, value: Data) -> Data:
        return {"from_name": self.name, "to_name": self.about, "type": self.type, "value": value}

    def _value_of(self, item: Data) -> Value | None:
        given = item.get("value")
        return self._read(given) if item.get("from_name") == self.name and isinstance(given, dict) else None

    def _read(self, given: Data) -> Value | None:
        match given:
            case {"choices": [str() | int() as choice]} | {"selected": "left" | "right" as choice}:
                return str(choice)
            case {"choices": []} if self.optional:
                return []
        return None


@dataclass(frozen=True)
class Quantity(Question):
    """A rating or a number. Its `labels` are the points of its scale, ascending, or none if any number will do."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def numeric(self) -> bool:
        return True

    def label_for(self, value: Value) -> str | None:
        """A number between two points of the scale counts as the nearer, and one outside it as no answer."""
        if not isinstance(value, int | float):
            return BLANK if value == [] else None
        if not self.labels:
            return text_of(value) if self.low <= value <= self.high else None
        first, second, last = (float(self.labels[at]) for at in (0, 1, -1))
        # The last point falls short of the maximum where the step does not divide the range.
        if not first <= value < last + (second - first):
            return None
        above = bisect(self.labels, value, key=float)
        return min(self.labels[above - 1 : above + 1], key=lambda label: abs(float(label) - value))

    def value_for(self, label: str) -> Value:
        """The label may be from before the question asked for a number."""
        try:
            return [] if label == BLANK else json.loads(label)
        except ValueError:
            return label

    def key_for(self, value: Value, data: Data) -> str | None:
        return self.label_for(value)

    def item(self, label: str) -> Data | None:
        return None if label == BLANK else self._item({self.type: json.loads(label)})

    def _read(self, given: Data) -> Value | None:
        # Imports hold numbers as text too. The bound keeps every square finite.
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            return number if abs(number := float(given[self.type])) < 1e100 else None
        return None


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
