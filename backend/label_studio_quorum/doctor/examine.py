"""What is checked once: Label Studio, the tokens and the installation. Then each project."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from label_studio_quorum.config import Config
from label_studio_quorum.doctor.backend import check_address, check_webhook
from label_studio_quorum.doctor.findings import Finding, attempted, judged
from label_studio_quorum.doctor.installation import check_installation
from label_studio_quorum.doctor.project import check_project, read_case
from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.label_studio.client import LabelStudio, LabelStudioError
from label_studio_quorum.label_studio.probes import backend_refusal
from label_studio_quorum.label_studio.project import Project, project_ids
from label_studio_quorum.store.database import Store

# The slowest request is one in which Label Studio tries three times to reach a backend.
TIMEOUT = httpx.Timeout(20, connect=3)


def examine(config: Config, only: int | None, url: str | None, default_url: str) -> Iterator[str | Finding]:
    """Headings and their findings, for `only` or else for every connected project.

    `url` is tried in place of each project's backend, and `default_url` where there is none.
    """
    with closing(LabelStudio(config.label_studio_url, config.api_key, TIMEOUT, retry_after=())) as client:
        yield "Quorum"
        try:
            email = client.whoami()["email"]
        except LabelStudioError as error:
            yield Finding("Token" if error.status == 401 else "Label Studio", "fault", str(error))
            return
        yield Finding("Label Studio", "ok", f"answers at {client.url}")
        yield Finding("Token", "ok", f"accepted, as {email}")
        yield from attempted("Account", _check_account(client, config))
        rows, findings = check_installation(config)
        yield from findings

        ids, examined = [only] if only else sorted(project_ids(client)), False
        for project in (Project(client, id) for id in ids):
            if case := read_case(project, rows, only_if_connected=not only):
                examined = True
                yield f"Project {project.id}: {case.details.title}"
                yield from check_project(case, config, url, default_url)
        if not examined:
            yield "No project is connected"
            yield from attempted("Backend", _check_before_connecting(client, ids, url or default_url))


def _check_account(client: LabelStudio, config: Config) -> Iterator[Finding]:
    if config.account_api_key:
        # A store remembers a supplied account as Quorum's for good, and this one is only being tried.
        with TemporaryDirectory() as folder:
            Accounts(Store(Path(folder)), client, config.account_api_key).is_quorum(0)
        yield Finding("Account", "ok", "QUORUM_ACCOUNT_API_KEY is accepted")


def _check_before_connecting(client: LabelStudio, ids: list[int], url: str) -> Iterator[Finding]:
    project = Project(client, ids[0] if ids else 0)
    if ids:
        yield from check_address(project, url)
    else:
        # Label Studio calls a backend only on behalf of a project.
        yield judged("Backend", backend_refusal(client, url), "the address is allowed; create a project to try it")
    yield from check_webhook(project, url)
