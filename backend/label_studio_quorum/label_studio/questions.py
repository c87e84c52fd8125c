"""Questions, and their answers as Label Studio stores them. Those that take several ticks are in ticks.py.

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
from typing import Any

from label_studio_quorum.core.scale import text_of

Value = str | float | list[Any]
"""A choice, a number or a list of ticks. The empty list is a question that was left blank."""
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
