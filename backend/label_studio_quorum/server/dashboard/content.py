"""What a task's page shows of its data."""

import json

from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.server.dashboard.pages import Page
from label_studio_quorum.store.tables import ProjectRow, TaskRow

LONGEST_TEXT = 20_000
LONGEST_VALUE = 500


def content_of(row: ProjectRow, task: TaskRow) -> Page:
    shown = inputs_of(row.label_config)[0]
    media = shown.media(task.data)
    data = {
        _cut(key, LONGEST_VALUE): _cut(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), LONGEST_VALUE
        )
        for key, value in task.data.items()
    }
    if shown.kind == "audio" or (shown.kind == "text" and not shown.inline):
        return {"kind": "audio" if shown.kind == "audio" else "linked_text", "text": None, "data": data}
    return {"kind": "text", "text": _cut(media, LONGEST_TEXT), "data": data}


def _cut(text: str, length: int) -> str:
    # JSON lets task data hold half of a surrogate pair, which UTF-8 cannot.
    return text[:length].encode(errors="replace").decode() + "…" * (len(text) > length)
