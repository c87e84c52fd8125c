"""The options that say where Label Studio and Quorum's own state are. Each is also an environment variable."""

from pathlib import Path
from typing import Annotated, Any

import typer
from platformdirs import user_data_path

from label_studio_quorum.config import Config, http_url, server_url
from label_studio_quorum.errors import QuorumError

DEFAULT_DATA_DIR = user_data_path("quorum")


def _database_url(typed: str | None) -> str | None:
    schemes = ("postgresql", "postgres", "postgresql+psycopg", "postgresql+psycopg2")
    return server_url(typed, schemes, "QUORUM_DATABASE_URL", "postgresql://user:password@host:5432/quorum")


def _redis_url(typed: str | None) -> str | None:
    return server_url(typed, ("redis", "rediss", "unix"), "QUORUM_REDIS_URL", "redis://:password@host:6379/0")


ProjectId = Annotated[int, typer.Argument(metavar="PROJECT", min=1, help="The number in the project's address.")]
LabelStudioUrl = Annotated[str | None, typer.Option(envvar="LABEL_STUDIO_URL", help="Label Studio's address.")]
ApiKey = Annotated[
    str | None,
    typer.Option(
        "--label-studio-api-key",
        envvar="LABEL_STUDIO_API_KEY",
        help="A personal access token or a legacy token, from Account & Settings.",
    ),
]
AccountApiKey = Annotated[
    str | None,
    typer.Option(
        envvar="QUORUM_ACCOUNT_API_KEY",
        help="The token of an account for final labels. Without it, Quorum signs up for its own.",
    ),
]
DataDir = Annotated[
    Path, typer.Option(envvar="QUORUM_DATA_DIR", show_default=False, help="The folder for Quorum's own state.")
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="QUORUM_DATABASE_URL", callback=_database_url, help="PostgreSQL's address, in place of the data folder."
    ),
]
RedisUrl = Annotated[
    str | None,
    typer.Option(envvar="QUORUM_REDIS_URL", callback=_redis_url, help="Redis's address, for work on several machines."),
]
PollSeconds = Annotated[
    float, typer.Option(envvar="QUORUM_POLL_SECONDS", min=0.1, help="How often to look for missed events.")
]
IdleSeconds = Annotated[
    float,
    typer.Option(envvar="QUORUM_IDLE_SECONDS", min=0, help="The pause after which an annotator has left the stream."),
]
MediaHosts = Annotated[
    list[str] | None,
    typer.Option(envvar="QUORUM_MEDIA_HOSTS", help="A host on a private network that media may be fetched from."),
]
BasicAuth = Annotated[
    str | None,
    typer.Option(envvar="QUORUM_BASIC_AUTH", metavar="USER:PASSWORD", help="What Label Studio must send to be heard."),
]


def config_from(url: str | None, api_key: str | None, data_dir: Path = DEFAULT_DATA_DIR, **others: Any) -> Config:
    if not url:
        raise QuorumError("set LABEL_STUDIO_URL to Label Studio's address, such as http://localhost:8080")
    if not api_key:
        raise QuorumError("set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page")
    return Config(http_url(url, "LABEL_STUDIO_URL", "http://localhost:8080"), api_key, data_dir.expanduser(), **others)


def hosts_in(media_hosts: list[str] | None) -> tuple[str, ...]:
    return tuple(" ".join(media_hosts or ()).replace(",", " ").split())


def user_and_password(basic_auth: str | None) -> tuple[str, str] | None:
    if not basic_auth:
        return None
    user, _, password = basic_auth.partition(":")
    if not (user and password and basic_auth.isascii()):
        raise QuorumError("write QUORUM_BASIC_AUTH as user:password, in ASCII")
    return user, password
