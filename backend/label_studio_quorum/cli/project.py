"""The commands that connect a project and hand it back."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from label_studio_quorum.cli.connection import ProjectId, with_config
from label_studio_quorum.cli.options import Assignments, progress_bar
from label_studio_quorum.config import Config, http_url

if TYPE_CHECKING:
    from label_studio_quorum.store.database import Store

FIRST_SYNC_SECONDS = 30


@with_config("data_dir", "database_url", "basic_auth")
def connect(
    config: Config,
    project: ProjectId,
    url: Annotated[str, typer.Option(help="The address of `quorum serve`, as Label Studio reaches it.")],
    assignments: Assignments = None,
) -> None:
    """Add the backend to a project. On a connected project, --set changes the given settings and keeps the rest."""
    from label_studio_quorum.label_studio.client import LabelStudio
    from label_studio_quorum.label_studio.connecting import connect_backend
    from label_studio_quorum.label_studio.project import Project
    from label_studio_quorum.store.database import NoStore, existing_store
    from label_studio_quorum.typed_settings import assigned_values

    url = http_url(url, "--url", "http://127.0.0.1:9090")
    remote = Project(LabelStudio(config.label_studio_url, config.api_key), project)
    began = time.time()
    installation = connect_backend(remote, url, assigned_values(assignments or ()), config.basic_auth)
    # The backend may be on another machine, and then its store is not here to be watched.
    with suppress(NoStore):
        if (store := existing_store(config.data_dir, config.database_url)).installation == installation:
            with progress_bar("Reading the project"):
                report = _first_report(store, project, began)
            for line in filter(None, (report.get("remark"), *report.get("faults", ()))):
                typer.echo(line, err=True)
    typer.echo(f"Project {project} is connected. Follow it with: quorum status {project}")


def _first_report(store: "Store", project: int, since: float) -> dict[str, Any]:
    """Wait for the project to be read, so that its faults are shown now. A very large one is not waited for."""
    while time.time() < since + FIRST_SYNC_SECONDS:
        for row in store.projects():
            if row.id == project and row.report.get("synced_at", 0) > since:
                return row.report
        time.sleep(0.1)
    return store.project(project).report


@with_config("data_dir", "database_url", "account_api_key")
def detach(config: Config, project: ProjectId) -> None:
    """Hand a project back: its own settings return, checks are removed, and closed tasks stay closed."""
    from label_studio_quorum.jobs.context import open_context
    from label_studio_quorum.jobs.handover import detach_project
    from label_studio_quorum.store.database import existing_store

    row = existing_store(config.data_dir, config.database_url).project(project)
    with progress_bar("Restoring tasks") as progress:
        detach_project(open_context(config), row, progress)
    typer.echo(f"Project {project} is detached. `quorum export {project}` still has its labels.")
