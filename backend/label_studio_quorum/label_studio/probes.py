"""Whether Label Studio can call a backend, found out without saving anything.

Reading or saving a backend would tell too, but either one writes its row, and can undo an admin's change.
"""

import re
from typing import Any

import httpx

from label_studio_quorum.label_studio.client import LabelStudio, parsed, parsed_url
from label_studio_quorum.label_studio.media_addresses import shown

BACKEND_GUARD = "ML_BLOCK_LOCAL_IP"
WEBHOOK_GUARD = "SSRF_PROTECTION_ENABLED"

_DEAD_END = "quorum-doctor"
PROBE_PATH = f"/{_DEAD_END}/health"
"""Quorum refuses it with `PROBE_REASON` and its installation's name. Label Studio passes on only a refusal's words."""
PROBE_REASON = "this is the Quorum installation "
_CAUSES = {
    "resolve hostname": "its host name is unknown there",
    "Failed to resolve": "its host name is unknown there",
    "Read timed out": "it takes the call but does not answer in time",
    "SSLError": "TLS fails (Quorum itself speaks plain http, and Label Studio must trust the certificate of a proxy)",
    "Client Error": "something else answers there",
    "Server Error": "a proxy or another server answers there with an error",
}


def guarded(url: str, *guards: str) -> str:
    return (
        f"Label Studio refuses to call {_shown(url)}, which is a local or private address; "
        f"start it with {' and '.join(f'{guard}=false' for guard in guards)}"
    )


def unreachable(url: str, cause: str) -> str:
    """`cause` is Label Studio's account of its try. It is not passed on, since it quotes the URL with any password."""
    fault = next((fault for sign, fault in _CAUSES.items() if sign in cause), "nothing answers there")
    return (
        f"Label Studio cannot reach {_shown(url)}: {fault}; "
        "start `quorum serve`, and give its address as Label Studio sees it"
    )


def backend_refusal(client: LabelStudio, url: str) -> str | None:
    """Why Label Studio would refuse a backend at `url` without trying it."""
    reply = _validated(client, "/api/ml/", {"url": url, "is_interactive": _DEAD_END})
    return guarded(url, BACKEND_GUARD) if reply.status_code == 403 else None


def webhook_refusal(client: LabelStudio, url: str) -> str | None:
    """Why Label Studio would make no webhook for a backend at `url`."""
    reply = _validated(client, "/api/webhooks/", {"url": url, "is_active": _DEAD_END})
    if reply.status_code == 403:
        return guarded(url, WEBHOOK_GUARD)
    if "url" in _body(reply).get("validation_errors", ()):
        return (
            f"Label Studio makes no webhook for the host name {parsed_url(url).host!r}; "
            "give the backend's URL an IP address, or a name that has a dot and no underscore"
        )
    return None


def call_listed(client: LabelStudio, backend: int) -> tuple[int | None, str]:
    """Have Label Studio call a backend with its stored password. Returns the status, or None and the cause."""
    reply = client.request("GET", f"/api/ml/{backend}/versions")
    if cause := _body(reply).get("error"):
        return reply.status_code if reply.status_code < 500 else None, str(cause)
    parsed(reply)
    return reply.status_code, ""


def call_unlisted(client: LabelStudio, project: int, url: str) -> tuple[int | None, str]:
    """The same for an address that is no backend yet. The form's health check is sent to a path that cannot pass."""
    reply = client.request("POST", "/api/ml/", {"project": project, "url": f"{url}/{_DEAD_END}", "title": _DEAD_END})
    if reply.is_success:
        # Only a server that says yes on every path gets this far. It must not stay on the project.
        for webhook in client.get("/api/webhooks/", project=project):
            if webhook["url"] == f"{url}/{_DEAD_END}/webhook":
                client.delete(f"/api/webhooks/{webhook['id']}/")
        client.delete(f"/api/ml/{parsed(reply)['id']}")
        # Label Studio clears this in a signal handler, which deleting any project can silence until a restart.
        if client.get(f"/api/projects/{project}/")["model_version"] == _DEAD_END:
            client.patch(f"/api/projects/{project}/", {"model_version": ""})
        return 200, ""
    cause = str(_body(reply).get("validation_errors") or _body(reply).get("detail"))
    # A password is asked for only once the call has arrived.
    return 404 if "Client Error" in cause or "Able to connect" in cause else None, cause


def installation_in(cause: str) -> str | None:
    """Which Quorum answered `call_unlisted`."""
    return found[1] if (found := re.search(rf"{PROBE_REASON}(\w+)", cause)) else None


def _validated(client: LabelStudio, path: str, form: dict[str, str]) -> httpx.Response:
    """Post a form that has no project and a flag that is no flag, so it is checked field by field and never saved."""
    return client.request("POST", path, form)


def _body(reply: httpx.Response) -> dict[str, Any]:
    return dict(reply.json()) if reply.headers.get("Content-Type") == "application/json" else {}


def _shown(url: str) -> str:
    return shown(parsed_url(url))
