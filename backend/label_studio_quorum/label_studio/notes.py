"""A text that Label Studio keeps for Quorum, in the header of a webhook that is switched off.

No form shows it, no export has it, and it outlasts the backend. Quorum's working webhook would send it along with
every event, and proxies refuse a header of more than a few kilobytes.
"""

from typing import Any

from label_studio_quorum.label_studio.project import Backend, Project

NOTE_HEADER = "X-Quorum-Note"


def read_note(project: Project) -> str | None:
    return next((holder["headers"][NOTE_HEADER] for holder in _holders(project)), None)


def write_note(project: Project, backend: Backend, text: str) -> None:
    """Writes only if it differs."""
    wanted = {
        "url": f"{backend.url.rstrip('/')}/quorum-recovery-note",
        "is_active": False,
        "send_for_all_actions": False,
        "headers": {NOTE_HEADER: text},
    }
    holders = _holders(project)
    if not holders:
        project.client.post("/api/webhooks/", {**wanted, "project": project.id})
    elif any(holders[0][key] != value for key, value in wanted.items()):
        project.client.patch(f"/api/webhooks/{holders[0]['id']}/", wanted)
    _delete(project, holders[1:])


def remove_note(project: Project) -> None:
    _delete(project, _holders(project))


def _holders(project: Project) -> list[dict[str, Any]]:
    webhooks = project.client.get("/api/webhooks/", project=project.id)
    return sorted((one for one in webhooks if NOTE_HEADER in one["headers"]), key=lambda one: one["id"])


def _delete(project: Project, holders: list[dict[str, Any]]) -> None:
    for holder in holders:
        project.client.delete(f"/api/webhooks/{holder['id']}/")
