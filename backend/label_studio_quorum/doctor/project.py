"""One project's checks. One that needs a broken link is left out, so that each fault is named once."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from label_studio_quorum.config import Config
from label_studio_quorum.doctor.backend import check_address, check_webhook
from label_studio_quorum.doctor.findings import Finding, attempted
from label_studio_quorum.doctor.media import check_media
from label_studio_quorum.doctor.queue import check_queue
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.deciding.decider import settings_for
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.connecting import no_project
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Backend, Details, Models, Project
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.standing import standing_of
from label_studio_quorum.store.tables import ProjectRow


@dataclass(frozen=True)
class Case:
    project: Project
    details: Details
    models: Models
    backend: Backend | None
    """The Quorum that has the project, which is the oldest that is listed."""
    row: ProjectRow | None
    """None if the data folder does not have the project, or has handed it back."""


def read_case(project: Project, rows: list[ProjectRow], only_if_connected: bool) -> Case | None:
    try:
        # The version in force is read first: its predictions are always there before it is.
        details, models = project.details(), project.models()
    except LabelStudioError as error:
        raise no_project(project.id) if error.status in (403, 404) else error from None
    backend = next(iter(models.quorums), None)
    kept = (row for row in rows if row.stage != "detached")
    row = next((row for row in kept if (row.id, row.created_at) == (project.id, details.created_at)), None)
    return Case(project, details, models, backend, row) if backend or row or not only_if_connected else None


def check_project(case: Case, config: Config, url: str | None, default_url: str) -> Iterator[Finding]:
    named: list[str] = []
    for finding in _check_from_outside(case, config, url, default_url):
        if finding.verdict == "fault":
            named.append(finding.text)
        yield finding
    if case.backend:
        yield from _check_sync(case.row, config, named)


def _check_from_outside(case: Case, config: Config, url: str | None, default_url: str) -> Iterator[Finding]:
    project, backend, row = case.project, case.backend, case.row
    form = settings = None
    try:
        form = parse_form(case.details.label_config)
        several = len(form.questions) > 1 and not form.remark
        yield Finding("Label config", "ok", "Quorum can serve it" + f". It decides {form.names}" * several)
        if form.remark:
            yield Finding("Label config", "note", form.remark)
        settings = settings_for(case.details.label_config, backend.extra_params if backend else None)
        if backend:
            yield Finding("Settings", "ok", "accepted")
    except QuorumError as error:
        yield Finding("Settings" if form else "Label config", "fault", str(error))
        if form and row and row.label_config:
            # Refused settings leave the earlier ones in force.
            settings = Settings(**row.settings)
    in_charge = bool(settings and not settings.dry_run and not (row and row.stage != "running"))

    listed = None if url else backend
    address = listed.url if listed else url or default_url
    yield from attempted("Backend", check_address(project, address, listed))
    secret = row.secret if row else None
    yield from attempted("Webhook", check_webhook(project, address, listed if in_charge else None, secret))
    if not backend:
        yield Finding("Connection", "fault", _unconnected(case, address))
    elif settings and in_charge:
        yield from check_queue(case.details, case.models, backend.installation, settings)
    elif settings:
        yield Finding("Order", "note", f"the queue is not Quorum's {'in a dry run' if settings.dry_run else 'yet'}")
    if form:
        yield from attempted("Media", check_media(project, case.details.label_config, settings or Settings(), config))


def _unconnected(case: Case, url: str) -> str:
    id = case.project.id
    if case.row and case.row.settings_before:
        return (
            "the model was removed, but the project still has Quorum's settings, so tasks close after one answer; "
            f"run `quorum detach {id}`"
        )
    return f"Quorum is not among the project's models; run `quorum connect {id} --url {url}`"


def _check_sync(row: ProjectRow | None, config: Config, named: list[str]) -> Iterator[Finding]:
    """What only the server sees, from its last report, without the faults that are `named` already."""
    if row is None:
        elsewhere = f"the project is not in {config.place}; give the server's environment to see its faults too"
        yield Finding("Sync", "note", elsewhere)
        return
    standing, age = standing_of(row, time.time()), time.time() - row.report.get("synced_at", 0)
    if standing == "detaching":
        yield Finding("Sync", "fault", f"the project is half detached; run `quorum detach {row.id}` again")
    elif faults := row.report.get("faults"):
        yield from (Finding("Sync", "fault", fault) for fault in faults if not any(text in fault for text in named))
    elif standing == "unread":
        yield Finding("Sync", "note", "the project has not been read yet")
    elif standing == "stale":
        command = "worker" if config.redis_url else "serve"
        stopped = f"the last one was {age / 60:,.0f} min ago; start `quorum {command}` on {config.place}"
        yield Finding("Sync", "fault", stopped)
    else:
        yield Finding("Sync", "ok", f"the last one was {age:,.0f} s ago")
