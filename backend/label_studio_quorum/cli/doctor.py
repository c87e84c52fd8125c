"""`quorum doctor`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from label_studio_quorum.cli.connection import with_config
from label_studio_quorum.cli.options import printable
from label_studio_quorum.config import Config, http_url

if TYPE_CHECKING:
    from label_studio_quorum.doctor.findings import Finding

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}
# A backend's URL may hold a password, and faults quote it.
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


@with_config("data_dir", "database_url", "redis_url", "account_api_key", "media_host")
def doctor(
    config: Config,
    project: Annotated[
        int | None,
        typer.Argument(
            metavar="PROJECT", min=1, help="The number in the project's address.", show_default="all connected"
        ),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="Try this as the address of `quorum serve`, as Label Studio reaches it.")
    ] = None,
    port: Annotated[
        int,
        typer.Option(envvar="QUORUM_PORT", min=1, max=65535, help="Tried on 127.0.0.1 before a project is connected."),
    ] = 9090,
) -> None:
    """Check every link between Quorum and Label Studio, and name each fix. It changes nothing."""
    url = url and http_url(url, "--url", "http://127.0.0.1:9090")
    from label_studio_quorum.doctor.examine import examine

    faults = 0
    for found in examine(config, project, url, f"http://127.0.0.1:{port}"):
        if isinstance(found, str):
            typer.secho(_safe(found), bold=True)
        else:
            faults += found.verdict == "fault"
            typer.echo(_line(found))
    typer.echo(f"\nFound {faults} fault{'s' * (faults > 1)}." if faults else "\nFound no fault.")
    raise typer.Exit(1 if faults else 0)


def _line(finding: "Finding") -> str:
    verdict = typer.style(f"{finding.verdict:<5}", fg=_COLOURS[finding.verdict])
    return f"  {verdict}  {finding.check:<16}  {_safe(finding.text)}"


def _safe(text: str) -> str:
    return printable(_LOGIN.sub("", text))
