"""The commands for running on several machines."""

import typer

from label_studio_quorum.cli.connection import (
    DEFAULT_DATA_DIR,
    AccountApiKey,
    ApiKey,
    DatabaseUrl,
    DataDir,
    IdleSeconds,
    LabelStudioUrl,
    MediaHosts,
    PollSeconds,
    RedisUrl,
    config_from,
    hosts_in,
)
from label_studio_quorum.config import IDLE_SECONDS, POLL_SECONDS, without_login
from label_studio_quorum.errors import QuorumError


def worker(
    label_studio_url: LabelStudioUrl = None,
    api_key: ApiKey = None,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
    account_api_key: AccountApiKey = None,
    media_host: MediaHosts = None,
    poll_seconds: PollSeconds = POLL_SECONDS,
    idle_seconds: IdleSeconds = IDLE_SECONDS,
) -> None:
    """Sync a share of the projects and compute features, for the servers on the same PostgreSQL and Redis."""
    if not redis_url:
        raise QuorumError("set QUORUM_REDIS_URL and QUORUM_DATABASE_URL; without them `quorum serve` needs no worker")
    config = config_from(
        label_studio_url,
        api_key,
        database_url=database_url,
        redis_url=redis_url,
        account_api_key=account_api_key,
        media_hosts=hosts_in(media_host),
        poll_seconds=poll_seconds,
        idle_seconds=idle_seconds,
    )
    from label_studio_quorum.jobs.running.working import work

    work(config)


def move(data_dir: DataDir = DEFAULT_DATA_DIR, database_url: DatabaseUrl = None) -> None:
    """Move Quorum's state from its data folder to an empty PostgreSQL database."""
    if not database_url:
        raise QuorumError("set QUORUM_DATABASE_URL to the PostgreSQL database to move to")
    from label_studio_quorum.store.moving import move_store

    kept = move_store(data_dir.expanduser(), database_url)
    typer.echo(f"Moved to {without_login(database_url)}. The old file is kept as {kept}.")


def password(data_dir: DataDir = DEFAULT_DATA_DIR, database_url: DatabaseUrl = None) -> None:
    """Print the dashboard password that Quorum made, which holds unless QUORUM_DASHBOARD_PASSWORD is set."""
    from label_studio_quorum.server.dashboard.login import generated_password
    from label_studio_quorum.store.database import existing_store

    folder = data_dir.expanduser()
    typer.echo(generated_password(existing_store(folder, database_url), folder))
