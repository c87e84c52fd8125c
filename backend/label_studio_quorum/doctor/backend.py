"""From Label Studio to Quorum: the address guards, the call itself, and the webhook."""

from collections.abc import Iterator

import httpx

from label_studio_quorum.doctor.findings import Finding, judged
from label_studio_quorum.label_studio import probes
from label_studio_quorum.label_studio.client import parsed_url
from label_studio_quorum.label_studio.media_addresses import shown
from label_studio_quorum.label_studio.project import Backend, Project
from label_studio_quorum.label_studio.transport import http_client

HEALTH_SECONDS = 2


def check_address(project: Project, url: str, listed: Backend | None = None) -> Iterator[Finding]:
    """`listed` is the project's backend at `url`, if it has been added."""
    address = shown(parsed_url(url))
    fault = probes.backend_refusal(project.client, url) or _call_fault(project, url, address, listed)
    yield judged("Backend", fault, f"Label Studio reaches {address}")


def check_webhook(
    project: Project, url: str, listed: Backend | None = None, secret: str | None = None
) -> Iterator[Finding]:
    """Without `listed`, only whether Label Studio would make one."""
    fault = probes.webhook_refusal(project.client, url)
    if listed and not fault and (flaw := project.webhook_flaw(listed, secret)):
        fault = (
            f"the backend's webhook {flaw}, so votes are seen only at each poll; "
            "`quorum serve` mends it when it starts, and within a minute while it runs"
        )
    yield judged("Webhook", fault, "on, for all events" if listed else "Label Studio allows one at this address")


def _call_fault(project: Project, url: str, address: str, listed: Backend | None) -> str | None:
    client, here = project.client, _answers_as_quorum(url)
    if here is False:
        where = "under Settings > Model" if listed else "with --url"
        return f"{address} does not answer as Quorum; give the address of `quorum serve` {where}"
    status, cause = probes.call_listed(client, listed.id) if listed else probes.call_unlisted(client, project.id, url)
    if status == 401:
        return (
            f"{address} refuses Label Studio's password; under Settings > Model, "
            "give the user and password of QUORUM_BASIC_AUTH as the basic authentication"
        )
    if status in (200, 404):
        return None
    if here and status is None:
        return (
            f"Quorum answers at {address} from here, but not from Label Studio. In a container, localhost is the "
            "container itself; run `quorum serve --host 0.0.0.0`, and connect it under an address that Label Studio "
            "can reach, such as http://host.docker.internal:9090"
        )
    return probes.unreachable(url, cause)


def _answers_as_quorum(url: str) -> bool | None:
    """None if nothing answers, which is no fault: an address that suits Label Studio may be unknown here."""
    try:
        with http_client(timeout=HEALTH_SECONDS, trust_env=False) as http:
            reply = http.get(f"{url.rstrip('/')}/health")
    except httpx.HTTPError:
        return None
    # A proxy's error page says nothing of what is behind it.
    return None if reply.is_server_error or reply.status_code == 401 else '"Quorum"' in reply.text
