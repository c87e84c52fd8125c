"""Whether a project is being served, as far as its row tells."""

from typing import Any, Literal

from label_studio_quorum.store.tables import ProjectRow

# Far longer than any poll or slice of writes.
STALE_SECONDS = 120

Standing = Literal["detached", "detaching", "unread", "stale", "running"]


def standing_of(project: ProjectRow, now: float) -> Standing:
    if project.stage in ("detaching", "detached"):
        return "detached" if project.stage == "detached" else "detaching"
    if "synced_at" not in project.report:
        return "unread"
    return "stale" if now - project.report["synced_at"] > STALE_SECONDS else "running"


def status_of(project: ProjectRow) -> dict[str, Any]:
    """What `quorum status --json` prints."""
    about = {"project": project.id, "title": project.title, "stage": project.stage, "settings": project.settings}
    return {**about, "caught_up": False, "faults": [], **project.report}
