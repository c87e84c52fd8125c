"""The data that a label config shows."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from label_studio_quorum.features.text import TextForm, as_text
from label_studio_quorum.label_studio.tags import VARIABLE, attribute, look_up, root_of

_KINDS = {"audio": "audio", "audioplus": "audio", "text": "text", "hypertext": "text", "paragraphs": "text"}


@dataclass(frozen=True)
class Input:
    kind: str | None
    """The kind of data, where an extractor may know it."""
    template: str
    """Where the data is, such as `$audio`."""
    text: TextForm | None = None
    """How the data is stored, if it is text."""

    @property
    def inline(self) -> bool:
        """Whether a task holds the data itself, and not its address."""
        return self.text is not None and not self.text.linked

    def media(self, data: dict[str, Any]) -> str:
        """The address of a task's file, or its text if that is `inline`. Empty if its data has none."""

        def filled(variable: re.Match[str]) -> str:
            value = look_up(data, variable[1])
            return as_text(value) if self.inline or isinstance(value, str) else ""

        return VARIABLE.sub(filled, self.template).strip()


@lru_cache(maxsize=64)
def inputs_of(label_config: str) -> tuple[Input, ...]:
    tags = list(root_of(label_config).iter())
    about = next((attribute(tag, "toName") for tag in tags if attribute(tag, "toName")), "").split(",")[0]
    shown = next(tag for tag in tags if tag.get("name") == about)
    kind, text = _KINDS.get(shown.tag.lower()), None
    if kind == "text":
        text = TextForm(
            shown.tag.lower(), attribute(shown, "valueType") == "url", attribute(shown, "textKey") or "text"
        )
    return (Input(kind, attribute(shown, "value"), text),)
