"""The commands for running on several machines."""

import typer

from label_studio_quorum.cli.connection import DEFAULT_DATA_DIR, DatabaseUrl, DataDir, with_config
from label_studio_quorum.config import Config, without_login
from label_studio_quorum.errors import QuorumError


@with_config("database_url", "redis_url", "account_api_key", "media_host", "poll_seconds", "idle_seconds")
def worker(config: Config) -> None:
    """Sync a share of the projects and compute features, for the servers on the same PostgreSQL and Redis."""
    if not config.redis_url:
        raise QuorumError("set QUORUM_REDIS_URL and QUORUM_DATABASE_URL; without them `quorum serve` needs no worker")
    from label_studio_quorum.jobs.running.working import work

    work(config)


def move(data_dir: DataDir = DEFAULT_DATA_DIR, database_url: DatabaseUrl = None) -> None:
    """Move Quorum's state from its data folder to an empty PostgreSQL database."""
    if not database_url:
        raise QuorumError("set QUORUM_DATABASE_URL to the PostgreSQL database to move to")
    from label_studio_quorum.store.moving import move_store

    kept = move_store(data_dir, database_url)
    typer.echo(f"Moved to {without_login(database_url)}. The old file is kept as {kept}.")


def password(data_dir: DataDir = DEFAULT_DATA_DIR, database_url: DatabaseUrl = None) -> None:
    """Print the dashboard password that Quorum made, which holds unless QUORUM_DASHBOARD_PASSWORD is set."""
    from label_studio_quorum.server.dashboard.login import generated_password
    from label_studio_quorum.store.database import existing_store

    typer.echo(generated_password(existing_store(data_dir, database_url), data_dir))
