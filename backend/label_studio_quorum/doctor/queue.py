"""Whether the label stream still follows Quorum: the project's own settings, and the order."""

import json
from collections.abc import Iterator

from label_studio_quorum.doctor.findings import Finding, judged
from label_studio_quorum.jobs.writing.ordering import role_for
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS, Details, Models
from label_studio_quorum.label_studio.versions import installation_of, role_of
from label_studio_quorum.settings import Settings

_MENDED = "`quorum serve` puts that right at its next sync, so see that it runs"


def check_queue(details: Details, models: Models, installation: str | None, settings: Settings) -> Iterator[Finding]:
    wanted = {**QUEUE_SETTINGS, "show_collab_predictions": settings.show_predictions}
    # This is how Quorum parks tasks.
    if details.settings["maximum_annotations"] == 0:
        wanted["maximum_annotations"] = 0
    changed = [
        f"{key} is {json.dumps(details.settings[key])} in place of {json.dumps(value)}"
        for key, value in wanted.items()
        if details.settings.get(key, value) != value
    ]
    fault = f"{', '.join(changed)}; {_MENDED}. To keep the change, detach the project" if changed else None
    yield judged("Project settings", fault, "as Quorum needs them")
    if details.finished >= details.tasks:
        yield Finding("Order", "ok", "no task is open")
    else:
        flaw = _order_flaw(details.settings["model_version"], models, installation, settings)
        yield judged("Order", flaw and f"{flaw}; {_MENDED}", "Quorum's own")


def _order_flaw(version: str | None, models: Models, installation: str | None, settings: Settings) -> str | None:
    if not version:
        return "the project has no model version, so tasks come in no order of Quorum's"
    if version in (backend.title for backend in models.backends):
        return f"the project uses the live model {version!r}, so each next task waits for it and the order is lost"
    if (role_of(version), installation_of(version)) != (role_for(settings), installation):
        return f"the predictions of {version!r} order the queue, and not Quorum"
    if not models.versions.get(version):
        return "the predictions that hold Quorum's order were deleted"
    return None
