"""The `quorum` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from label_studio_quorum.cli.classify import classify
from label_studio_quorum.cli.demo import demo
from label_studio_quorum.cli.doctor import doctor
from label_studio_quorum.cli.export import export
from label_studio_quorum.cli.features import features
from label_studio_quorum.cli.project import connect, detach
from label_studio_quorum.cli.replay import replay
from label_studio_quorum.cli.serve import serve
from label_studio_quorum.cli.status import status
from label_studio_quorum.cli.worker import move, password, worker
from label_studio_quorum.errors import QuorumError

app = typer.Typer(
    help="Get a Label Studio project labelled with the fewest human votes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    serve,
    connect,
    doctor,
    status,
    export,
    detach,
    worker,
    password,
    move,
    classify,
    features,
    replay,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except QuorumError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
