"""Adding the backend to a project, as the form under Settings > Model does."""

import html
import json
import re
from typing import Any

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.probes import (
    BACKEND_GUARD,
    WEBHOOK_GUARD,
    call_unlisted,
    guarded,
    installation_in,
    unreachable,
)
from label_studio_quorum.label_studio.project import Backend, Project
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
        if listed and listed.url.rstrip("/") != url:
            _require_same_or_gone(project, listed, url)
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
            # Label Studio runs a request again if its SQLite was locked, and keeps the row of the first try.
            for twin in project.models().backends:
                if twin.url == saved["url"] and twin.id != saved["id"]:
                    project.client.delete(f"/api/ml/{twin.id}")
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


def _require_same_or_gone(project: Project, listed: Backend, url: str) -> None:
    """A Quorum whose model was pointed at another could neither serve the project nor hand it back."""
    # Reading a backend has Label Studio call it, so this is who is there now, also after a loss of the store.
    row = project.client.get(f"/api/ml/{listed.id}")
    if row["state"] == "DI" or (serving := installation_of(row["model_version"])) is None:
        return
    status, cause = call_unlisted(project.client, project.id, url)
    # An address that cannot be called is refused by the form, with the reason.
    if status is not None and installation_in(cause) != serving:
        raise QuorumError(
            f"project {project.id} is served by the Quorum of its model {listed.title!r}, and {url} does not answer "
            f"as the same one; first run `quorum detach {project.id}` with that Quorum's store. If both addresses "
            "lead to one Quorum, change the URL under Settings > Model"
        )
