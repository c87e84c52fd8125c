"""Deleting Quorum's old prediction versions, but none that a form on someone's screen may have started from.

The form sends its prediction's id with the answer, and Label Studio refuses the answer if that prediction is gone.
"""

from label_studio_quorum.jobs.decision import Decision
from label_studio_quorum.label_studio.project import Project, last_requests
from label_studio_quorum.label_studio.versions import in_use_at, role_of

# Label Studio holds a task for its annotator this long.
LOCK_SECONDS = 24 * 3600
RECENT_SECONDS = 300
# The next task is served within this time of a submit.
SERVING_SECONDS = 10


def prune_one(project: Project, versions: set[str], in_force: str | None, decision: Decision, survey: bool) -> bool:
    """Delete one of `versions` and take it out of the set. Tells whether there was one to delete."""
    unused = {version for version in versions if role_of(version) in ("order", "final")} - {in_force}
    shown = {version for version in versions if role_of(version) in ("prefill", "model")} - {in_force}
    if not unused and shown and survey:
        moments = [*decision.snapshot.last_active, *last_requests(project.client)]
        spans = [(at - SERVING_SECONDS, at + SERVING_SECONDS) for at in moments if decision.now - at < LOCK_SECONDS]
        spans.append((decision.now - RECENT_SECONDS, float("inf")))
        unused = shown - in_use_at(versions, "prefill", spans) - in_use_at(versions, "model", spans)
    if unused:
        version = min(unused)
        project.delete_version(version)
        versions.discard(version)
    return bool(unused)
