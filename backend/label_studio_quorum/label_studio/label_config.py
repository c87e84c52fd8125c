"""The question that a label config asks, and its answers as Label Studio stores them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from label_studio_quorum.errors import QuorumError

MAX_LABELS = 1000

_KINDS = {"audio": "audio", "audioplus": "audio"}
_VARIABLE = re.compile(r"\$([\w.-]+)")
_SERVED = "Quorum serves one single-choice Choices tag a project"


@dataclass(frozen=True)
class Question:
    name: str
    about: str
    """The name of the tag that shows the task's data."""
    labels: tuple[str, ...]
    """As they are stored: a choice's alias where it has one."""
    kind: str | None
    """The kind of data, where an extractor may know it."""
    template: str
    """Where the data is, such as `$audio`."""

    def media(self, data: dict[str, Any]) -> str:
        """The address of a task's file, or an empty string if its data has none."""
        return _VARIABLE.sub(lambda match: _look_up(data, match[1]), self.template).strip()

    def answer(self, result: object) -> dict[str, Any] | None:
        """The item of an annotation's or a prediction's result that picks exactly one choice."""
        for item in result if isinstance(result, list) else ():
            match item:
                case {"from_name": self.name, "value": {"choices": [str() | int()]}}:
                    return dict(item)
        return None

    def label_in(self, result: object) -> str | None:
        item = self.answer(result)
        return str(item["value"]["choices"][0]) if item else None

    def item(self, label: str) -> dict[str, Any]:
        return {"from_name": self.name, "to_name": self.about, "type": "choices", "value": {"choices": [label]}}


@lru_cache(maxsize=64)
def parse_question(label_config: str) -> Question:
    """Raises, with the reason, for a config that Quorum cannot serve."""
    try:
        root = ElementTree.fromstring(label_config.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise QuorumError(f"the label config is not valid XML ({error})") from None
    controls = [tag for tag in root.iter() if _attribute(tag, "toName")]
    choices = [tag for tag in controls if tag.tag.lower() == "choices"]
    if not choices:
        found = f"has only {', '.join(sorted({tag.tag for tag in controls}))}" if controls else "asks no question yet"
        raise QuorumError(f"the label config {found}; {_SERVED}, so add one under Labeling Interface")
    control = choices[0]
    for other in controls:
        if other is not control:
            raise QuorumError(f"the label config also has {other.tag} {other.get('name')!r}; {_SERVED}, alone")
    _refuse_unless_plain(control, root)
    about = _attribute(control, "toName")
    shown = next((tag for tag in root.iter() if tag.get("name") == about), None)
    if shown is None:
        raise QuorumError(f"Choices {control.get('name')!r} is about {about!r}, but no tag has that name")
    kind = _KINDS.get(shown.tag.lower())
    return Question(_attribute(control, "name"), about, _labels(control), kind, _attribute(shown, "value"))


def _refuse_unless_plain(control: Element, root: Element) -> None:
    around = [tag for tag in root.iter() if control in tag.iter()]
    faults = {
        "allows several answers": _attribute(control, "choice") == "multiple",
        "takes its choices from the task's data": bool(_attribute(control, "value")),
        "is asked for each region or item": "true"
        in (_attribute(control, "perRegion"), _attribute(control, "perItem")),
        "has nested choices": any(len(choice) for choice in control.iter("Choice")),
        "is shown only on a condition": any(_attribute(tag, "visibleWhen") for tag in around),
        "is repeated": any(tag.tag.lower() == "repeater" for tag in around),
    }
    for fault, found in faults.items():
        if found:
            raise QuorumError(f"Choices {control.get('name')!r} {fault}; {_SERVED}, with one fixed list of choices")


def _labels(control: Element) -> tuple[str, ...]:
    labels = tuple(
        _attribute(choice, "alias") or _attribute(choice, "value") or (choice.text or "").strip()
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


def _attribute(tag: Element, name: str) -> str:
    # Label Studio's editor ignores the letter case of attribute names.
    return next((value for key, value in tag.items() if key.lower() == name.lower()), "")


def _look_up(data: Any, path: str) -> str:
    for key in [path] if path in data else path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) else ""
