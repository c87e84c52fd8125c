"""The data that a label config shows."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from label_studio_quorum.features.text import TextForm, as_text
from label_studio_quorum.label_studio.tags import VARIABLE, Allowance, attribute, look_up, root_of

MAX_LISTED = 16
"""Of a longer list of files, this many are read, evenly spread."""

_KINDS = {
    **dict.fromkeys(("audio", "audioplus"), "audio"),
    **dict.fromkeys(("text", "hypertext", "paragraphs", "chat"), "text"),
    "image": "image",
    "table": "table",
    **dict.fromkeys(("video", "pdf", "timeseries", "list")),
}
# As in `$images[0].url`.
_REFERENCE = re.compile(VARIABLE.pattern + r"((?:\[\d{1,9}\](?:\.\w+)*)*)")
_STEP = re.compile(r"\[(\d+)\]|\.(\w+)")


@dataclass(frozen=True)
class Input:
    kind: str | None
    """The kind of data, where a model may know it: `audio`, `text`, `image`, `table` or `vector`."""
    template: str
    """Where the data is, such as `$audio`. A vector's is its key, which no config has to be able to spell."""
    text: TextForm | None = None
    """How the data is stored, if it is text."""
    listed: bool = False
    """Whether a task holds a list of addresses, and not one."""
    speaker: str = "author"
    """Where each of a dialogue's paragraphs says who speaks."""

    @property
    def inline(self) -> bool:
        """Whether a task holds the data itself, and not its address."""
        return not self.text.linked if self.text else self.kind in ("table", "vector")

    @property
    def name(self) -> str:
        """The first key of a task's data that it refers to."""
        return found[0][1:] if (found := _REFERENCE.search(self.template)) else self.template

    def value(self, data: Any) -> object:
        """What a task's data holds under `name`."""
        return _value(found, data) if (found := _REFERENCE.search(self.template)) else look_up(data, self.template)

    def media(self, data: Any) -> str:
        """The address of a task's file, or else the data itself, as text. Empty if its data has none."""
        any_value = self.inline or self.listed or self.kind is None

        def filled(reference: re.Match[str]) -> str:
            value = _value(reference, data)
            return as_text(value) if isinstance(value, str) or (any_value and value != []) else ""

        return _REFERENCE.sub(filled, self.template).strip()

    def pieces(self, data: Any) -> list[str]:
        """What there is to read: the one `media`, or the addresses in a list."""
        if self.listed and isinstance(value := self.value(data), list):
            found = [item.strip() for item in value if isinstance(item, str) and item.strip()]
            count = min(len(found), MAX_LISTED)
            return [found[place * len(found) // count] for place in range(count)]
        return [media] if (media := self.media(data)) else []


@lru_cache(maxsize=64)
def inputs_of(label_config: str) -> tuple[Input, ...]:
    """For a project's own config, which is kept in memory."""
    return inputs_in(root_of(label_config))


def inputs_in(root: Element) -> tuple[Input, ...]:
    """Each once. What the questions are about comes first."""
    about = dict.fromkeys(name.strip() for tag in root.iter() for name in attribute(tag, "toName").split(","))
    places = {name: place for place, name in enumerate(about) if name}
    objects = [tag for tag in root.iter() if tag.tag.lower() in _KINDS]
    objects.sort(key=lambda tag: places.get(attribute(tag, "name"), len(about)))
    allowance = Allowance()
    inputs = dict.fromkeys(_input(tag, allowance) for tag in objects)
    return tuple(shown for shown in inputs if VARIABLE.search(shown.template))


def _input(tag: Element, allowance: Allowance) -> Input:
    markup, listed = tag.tag.lower(), attribute(tag, "valueList")
    kind, template = _KINDS[markup], listed or attribute(tag, "value") or " ".join(tag.itertext()).strip()
    allowance.spend([template])
    linked = attribute(tag, "valueType").lower() == "url"
    # A Repeater's data has no fixed place, and a resolver's is a cell of a file that only Label Studio opens.
    if "{{" in template or attribute(tag, "resolver") or (kind == "table" and linked):
        return Input(None, template)
    if markup == "chat":
        return Input(kind, template, TextForm("paragraphs", key="content"), speaker="role")
    if kind == "text":
        form = TextForm(markup, linked, attribute(tag, "textKey") or "text")
        return Input(kind, template, form, speaker=attribute(tag, "nameKey") or "author")
    return Input(kind, template, listed=bool(listed))


def _value(reference: re.Match[str], data: Any) -> object:
    value = look_up(data, reference[1])
    for index, key in _STEP.findall(reference[2]):
        if index:
            value = value[int(index)] if isinstance(value, list) and int(index) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value
