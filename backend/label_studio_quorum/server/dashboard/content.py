"""What a task's page shows of its data."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any

from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.features.table import entries_of
from label_studio_quorum.features.text import as_text
from label_studio_quorum.label_studio.inputs import Input, inputs_of
from label_studio_quorum.server.dashboard.pages import Page
from label_studio_quorum.store.tables import ProjectRow, TaskRow

LONGEST_TEXT = 20_000
LONGEST_VALUE = 500
MOST_LINES = 200

_LINK = re.compile(r"""(https?://)(?:[^\s/"'<>]*@)?([^\s?"'<>]*)(\?[^\s"'<>]*)?""", re.IGNORECASE)


def content_of(row: ProjectRow, task: TaskRow) -> Page:
    inputs = [
        {"number": number, "name": shown.name, **_shown(shown, task.data)}
        for number, shown in enumerate(inputs_of(row.label_config))
        if shown.media(task.data)
    ]
    first = {key: inputs[0].get(key) if inputs else None for key in ("kind", "text")}
    return {**first, "inputs": inputs, "data": dict(_pair(key, value) for key, value in task.data.items())}


def _shown(shown: Input, data: dict[str, Any]) -> Page:
    if shown.kind is None:
        return {"kind": "text", "text": _cut(shown.media(data), LONGEST_VALUE)}
    if not shown.inline:
        return {"kind": "linked_text" if shown.text else shown.kind, "files": len(shown.pieces(data))}
    if shown.text is None:
        return {
            "kind": "table",
            "lines": [_pair(*entry) for entry in islice(entries_of(shown.value(data)), MOST_LINES)],
        }
    text = shown.media(data)
    # What is not in the form that its tag expects is shown as it is stored.
    with suppress(UnreadableMedia, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        if shown.text.markup == "paragraphs":
            lines = [_pair(one.get(shown.speaker), one[shown.text.key], LONGEST_TEXT) for one in json.loads(text)]
            return {"kind": "dialogue", "lines": lines[:MOST_LINES] + [("", "…")] * (len(lines) > MOST_LINES)}
        if shown.text.markup == "hypertext":
            text = shown.text.words(text).decode() or text
    return {"kind": "text", "text": _cut(text, LONGEST_TEXT)}


def _pair(name: object, value: object, length: int = LONGEST_VALUE) -> tuple[str, str]:
    return _cut(as_text(name), LONGEST_VALUE), _cut(as_text(value), length)


def _cut(text: str, length: int) -> str:
    """For the page, where a link's password and query are left out, since they may be its signature."""
    start = _LINK.sub(lambda link: link[1] + link[2] + "?…" * bool(link[3]), text[:length])
    # JSON lets task data hold half of a surrogate pair, which UTF-8 cannot.
    return start.encode(errors="replace").decode() + "…" * (len(text) > length)
