"""The question that a label config asks, and its answers as Label Studio stores them."""

import json
import math
import re
from bisect import bisect
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.tags import attribute, named, root_of

MAX_LABELS = 1000

_SERVED = "Quorum serves one single-choice Choices, Rating or Number tag a project"


@dataclass(frozen=True)
class Question:
    name: str
    about: str
    """The name of the tag that shows the task's data."""
    labels: tuple[str, ...]
    """As they are stored: a choice's alias where it has one."""
    type: str = "choices"
    """Or `rating` or `number`, whose labels are the points of a scale, ascending."""

    @property
    def numeric(self) -> bool:
        return self.type != "choices"

    def answer(self, result: object) -> dict[str, Any] | None:
        """The item of an annotation's or a prediction's result that gives this question exactly one answer."""
        items = (item for item in result if isinstance(item, dict)) if isinstance(result, list) else ()
        return next((item for item in items if self._value_of(item) is not None), None)

    def value_in(self, result: object) -> str | float | None:
        """The choice or the number, as it was given."""
        return self._value_of(self.answer(result) or {})

    def label_in(self, result: object) -> str | None:
        return self.label_for(self.value_in(result))

    def label_for(self, value: str | float | None) -> str | None:
        """A number between two points of the scale counts as the nearer, and one outside it as no answer."""
        if not self.numeric or value is None:
            return value if isinstance(value, str) else None
        first, second, last = (float(self.labels[at]) for at in (0, 1, -1))
        # The last point falls short of the maximum where the step does not divide the range.
        if isinstance(value, str) or not first <= value < last + (second - first):
            return None
        above = bisect(self.labels, value, key=float)
        return min(self.labels[above - 1 : above + 1], key=lambda label: abs(float(label) - value))

    def item(self, label: str) -> dict[str, Any]:
        value = json.loads(label) if self.numeric else [label]
        return {"from_name": self.name, "to_name": self.about, "type": self.type, "value": {self.type: value}}

    def _value_of(self, item: dict[str, Any]) -> str | float | None:
        match item:
            case {"from_name": self.name, "value": {"choices": [str() | int() as choice]}} if not self.numeric:
                return str(choice)
            case {"from_name": self.name, "value": {self.type: int() | float() | str() as typed}} if self.numeric:
                # Imports hold numbers as text too.
                with suppress(ValueError, OverflowError):
                    return number if math.isfinite(number := float(typed)) else None
        return None


@lru_cache(maxsize=64)
def parse_question(label_config: str) -> Question:
    """Raises, with the reason, for a config that Quorum cannot serve."""
    root = root_of(label_config)
    controls = [tag for tag in root.iter() if attribute(tag, "toName")]
    control = next((tag for tag in controls if tag.tag.lower() in _LABELS_OF), None)
    if control is None:
        found = f"has only {', '.join(sorted({tag.tag for tag in controls}))}" if controls else "asks no question yet"
        raise QuorumError(f"the label config {found}; {_SERVED}, so add one under Labeling Interface")
    for other in controls:
        if other is not control:
            raise QuorumError(f"the label config also has {named(other)}; {_SERVED}, alone")
    _refuse_unless_plain(control, root)
    about, type = attribute(control, "toName"), control.tag.lower()
    shown = next((tag for tag in root.iter() if tag.get("name") == about), None)
    if shown is None:
        raise QuorumError(f"{named(control)} is about {about!r}, but no tag has that name")
    return Question(attribute(control, "name"), about, _LABELS_OF[type](control), type)


def _refuse_unless_plain(control: Element, root: Element) -> None:
    around = [tag for tag in root.iter() if control in tag.iter()]
    faults = {
        "allows several answers": attribute(control, "choice") == "multiple",
        "takes its choices from the task's data": bool(attribute(control, "value")),
        "is asked for each region or item": "true" in (attribute(control, "perRegion"), attribute(control, "perItem")),
        "has nested choices": any(len(choice) for choice in control.iter("Choice")),
        "is shown only on a condition": any(attribute(tag, "visibleWhen") for tag in around),
        "is repeated": any(tag.tag.lower() == "repeater" for tag in around),
    }
    for fault, found in faults.items():
        if found:
            raise QuorumError(f"{named(control)} {fault}; {_SERVED}, with one fixed list of answers")


def _choices(control: Element) -> tuple[str, ...]:
    labels = tuple(
        attribute(choice, "alias") or attribute(choice, "value") or (choice.text or "").strip()
        for choice in control.iter()
        if choice.tag.lower() == "choice"
    )
    name = control.get("name")
    if not 2 <= len(labels) <= MAX_LABELS:
        raise QuorumError(f"Choices {name!r} has {len(labels):,} choices; Quorum needs from 2 to {MAX_LABELS:,}")
    if not all(labels):
        raise QuorumError(f"a choice of {name!r} has no value; give it one")
    if variable := next(filter(re.compile(r"\$[^\W\d][\w.]*").fullmatch, labels), None):
        raise QuorumError(f"the choice {variable!r} comes from the task's data; {_SERVED}, with a fixed list")
    [(commonest, count)] = Counter(labels).most_common(1)
    if count > 1:
        raise QuorumError(f"Choices {name!r} has {commonest!r} twice; give each choice its own value or alias")
    return labels


def _stars(control: Element) -> tuple[str, ...]:
    return _points(control, "1", attribute(control, "maxRating") or "5", "1")


def _numbers(control: Element) -> tuple[str, ...]:
    low, high, step = (attribute(control, name) for name in ("min", "max", "step"))
    if not (low and high):
        raise QuorumError(f"{named(control)} needs a min and a max, so that Quorum knows its scale; add them")
    return _points(control, low, high, step or "1")


def _points(control: Element, *ends_and_step: str) -> tuple[str, ...]:
    try:
        low, high, step = map(Decimal, ends_and_step)
        count = int((high - low) // step) + 1
    except (ArithmeticError, ValueError):
        count = 0
    if not (2 <= count <= MAX_LABELS + 1 and step > 0 and abs(low.adjusted()) < 20 and abs(step.adjusted()) < 20):
        raise QuorumError(f"{named(control)} must span from 1 to {MAX_LABELS:,} steps; change its range or its step")
    return tuple(f"{(low + number * step).normalize():f}" for number in range(count))


_LABELS_OF = {"choices": _choices, "rating": _stars, "number": _numbers}
