"""Adding the backend to a project, as the form under Settings > Model does."""

import html
import json
import re
from typing import Any

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.probes import BACKEND_GUARD, WEBHOOK_GUARD, guarded, unreachable
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.label_studio.versions import installation_of
from label_studio_quorum.settings import settings_from
from label_studio_quorum.typed_settings import parse_extra_params


def no_project(id: int) -> QuorumError:
    return QuorumError(f"Label Studio has no project {id}; use the number in its address")


def connect_backend(project: Project, url: str, values: dict[str, Any], basic_auth: tuple[str, str] | None) -> str:
    """Add the backend at `url`, or edit the project's Quorum to be there. `values` are laid over its settings.

    Returns the name of the installation that answered.
    """
    try:
        backends = project.models().backends
        listed = next((one for one in backends if one.installation or one.url.rstrip("/") == url), None)
        kept = parse_extra_params(listed.extra_params).model_dump(mode="json", exclude_unset=True) if listed else {}
        settings = settings_from({**kept, **values}).model_dump(mode="json", exclude_unset=True)
        # As text, because the form shows a stored object as "[object Object]".
        body = {"project": project.id, "url": url, "extra_params": json.dumps(settings) if settings else ""}
        if basic_auth:
            body |= {"auth_method": "BASIC_AUTH", "basic_auth_user": basic_auth[0], "basic_auth_pass": basic_auth[1]}
        if listed:
            saved = project.client.patch(f"/api/ml/{listed.id}", body)
        else:
            saved = project.client.post("/api/ml/", {**body, "title": "Quorum"})
    except LabelStudioError as error:
        if error.status == 404:
            raise no_project(project.id) from None
        if error.status == 403:
            raise QuorumError(guarded(url, BACKEND_GUARD, WEBHOOK_GUARD)) from None
        if "health check failed" in str(error):
            raise QuorumError(unreachable(url, str(error))) from None
        # Label Studio wraps the backend's own reason in advice that is meant for other backends.
        if refusal := re.search(r"Client Error: (.*) for url", str(error)):
            raise QuorumError(html.unescape(refusal[1])) from None
        raise
    if installation := installation_of(saved["model_version"]):
        return installation
    raise QuorumError(f"{url} was added as a model, but it does not answer as Quorum; check it under Settings > Model")
