"""The options that say where Label Studio and Quorum's own state are. Each is also an environment variable."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from platformdirs import user_data_path

from label_studio_quorum.config import IDLE_SECONDS, POLL_SECONDS, Config, http_url, server_url
from label_studio_quorum.errors import QuorumError

DEFAULT_DATA_DIR = user_data_path("quorum")


def _folder(typed: Path) -> Path:
    return typed.expanduser()


def _database_url(typed: str | None) -> str | None:
    schemes = ("postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2")
    return server_url(typed, schemes, "QUORUM_DATABASE_URL", "postgresql://user:password@host:5432/quorum")


def _redis_url(typed: str | None) -> str | None:
    return server_url(typed, ("redis", "rediss", "unix"), "QUORUM_REDIS_URL", "redis://:password@host:6379/0")


ProjectId = Annotated[int, typer.Argument(metavar="PROJECT", min=1, help="The number in the project's address.")]
DataDir = Annotated[
    Path,
    typer.Option(
        envvar="QUORUM_DATA_DIR", callback=_folder, show_default=False, help="The folder for Quorum's own state."
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="QUORUM_DATABASE_URL", callback=_database_url, help="PostgreSQL's address, in place of the data folder."
    ),
]


def read_config(
    label_studio_url: Annotated[
        str | None, typer.Option(envvar="LABEL_STUDIO_URL", help="Label Studio's address.")
    ] = None,
    label_studio_api_key: Annotated[
        str | None,
        typer.Option(
            envvar="LABEL_STUDIO_API_KEY", help="A personal access token or a legacy token, from Account & Settings."
        ),
    ] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    redis_url: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_REDIS_URL", callback=_redis_url, help="Redis's address, for work on several machines."
        ),
    ] = None,
    account_api_key: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_ACCOUNT_API_KEY",
            help="The token of an account for final labels. Without it, Quorum signs up for its own.",
        ),
    ] = None,
    basic_auth: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_BASIC_AUTH", metavar="USER:PASSWORD", help="What Label Studio must send to be heard."
        ),
    ] = None,
    dashboard_password: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_DASHBOARD_PASSWORD", help="Without it, Quorum makes one, which `quorum password` prints."
        ),
    ] = None,
    label_studio_public_url: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_LABEL_STUDIO_PUBLIC_URL",
            help="Label Studio's address in your browser, for the dashboard's links, if it is another.",
        ),
    ] = None,
    media_host: Annotated[
        list[str] | None,
        typer.Option(envvar="QUORUM_MEDIA_HOSTS", help="A host on a private network that media may be fetched from."),
    ] = None,
    poll_seconds: Annotated[
        float, typer.Option(envvar="QUORUM_POLL_SECONDS", min=0.1, help="How often to look for missed events.")
    ] = POLL_SECONDS,
    idle_seconds: Annotated[
        float,
        typer.Option(
            envvar="QUORUM_IDLE_SECONDS", min=0, help="The pause after which an annotator has left the stream."
        ),
    ] = IDLE_SECONDS,
) -> Config:
    if not label_studio_url:
        raise QuorumError("set LABEL_STUDIO_URL to Label Studio's address, such as http://localhost:8080")
    if not label_studio_api_key:
        raise QuorumError("set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page")
    public = label_studio_public_url
    return Config(
        label_studio_url=http_url(label_studio_url, "LABEL_STUDIO_URL", "http://localhost:8080"),
        api_key=label_studio_api_key,
        data_dir=data_dir,
        database_url=database_url,
        redis_url=redis_url,
        account_api_key=account_api_key,
        basic_auth=_user_and_password(basic_auth) if basic_auth else None,
        dashboard_password=dashboard_password,
        public_url=public and http_url(public, "QUORUM_LABEL_STUDIO_PUBLIC_URL", "https://label.example.com"),
        media_hosts=tuple(" ".join(media_host or ()).replace(",", " ").split()),
        poll_seconds=poll_seconds,
        idle_seconds=idle_seconds,
    )


CONFIG_OPTIONS = signature(read_config).parameters


def with_config(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command Label Studio's address and token and these other `CONFIG_OPTIONS`, as its first argument."""
    shared = {name: CONFIG_OPTIONS[name] for name in ("label_studio_url", "label_studio_api_key", *names)}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**options: Any) -> None:
            config = read_config(**{name: options.pop(name) for name in shared})
            command(config, **options)

        # Typer takes a command's options from its signature.
        _, *own = signature(command).parameters.values()
        run.__dict__["__signature__"] = Signature([*own, *shared.values()])
        return run

    return decorate


def config_in_environment() -> Config:
    """For a process that has no command line of Quorum's."""
    app = typer.Typer(add_completion=False)
    app.command()(read_config)
    command = typer.main.get_command(app)
    try:
        config: Config = command.invoke(command.make_context("quorum", []))
    except typer.BadParameter as error:
        raise QuorumError(error.format_message()) from None
    return config


def _user_and_password(basic_auth: str) -> tuple[str, str]:
    user, _, password = basic_auth.partition(":")
    if not (user and password and basic_auth.isascii()):
        raise QuorumError("write QUORUM_BASIC_AUTH as user:password, in ASCII")
    return user, password
