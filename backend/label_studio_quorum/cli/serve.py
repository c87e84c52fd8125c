"""`quorum serve`."""

from typing import Annotated

import typer

from label_studio_quorum.cli.connection import (
    DEFAULT_DATA_DIR,
    AccountApiKey,
    ApiKey,
    BasicAuth,
    DatabaseUrl,
    DataDir,
    IdleSeconds,
    LabelStudioUrl,
    MediaHosts,
    PollSeconds,
    RedisUrl,
    config_from,
    hosts_in,
    user_and_password,
)
from label_studio_quorum.config import IDLE_SECONDS, POLL_SECONDS, http_url


def serve(
    host: Annotated[
        str, typer.Option(envvar="QUORUM_HOST", help="Use 0.0.0.0 to be reached from a container or another machine.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="QUORUM_PORT", min=1, max=65535)] = 9090,
    label_studio_url: LabelStudioUrl = None,
    api_key: ApiKey = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    redis_url: RedisUrl = None,
    account_api_key: AccountApiKey = None,
    basic_auth: BasicAuth = None,
    dashboard_password: Annotated[
        str | None,
        typer.Option(
            envvar="QUORUM_DASHBOARD_PASSWORD", help="Without it, Quorum makes one, which `quorum password` prints."
        ),
    ] = None,
    public_url: Annotated[
        str | None,
        typer.Option(
            "--label-studio-public-url",
            envvar="QUORUM_LABEL_STUDIO_PUBLIC_URL",
            help="Label Studio's address in your browser, for the dashboard's links, if it is another.",
        ),
    ] = None,
    media_host: MediaHosts = None,
    poll_seconds: PollSeconds = POLL_SECONDS,
    idle_seconds: IdleSeconds = IDLE_SECONDS,
) -> None:
    """Run the backend and its dashboard. Paste its URL into a project's Settings > Model to connect that project."""
    config = config_from(
        label_studio_url,
        api_key,
        data_dir,
        database_url=database_url,
        redis_url=redis_url,
        account_api_key=account_api_key,
        dashboard_password=dashboard_password,
        public_url=public_url and http_url(public_url, "QUORUM_LABEL_STUDIO_PUBLIC_URL", "https://label.example.com"),
        media_hosts=hosts_in(media_host),
        poll_seconds=poll_seconds,
        idle_seconds=idle_seconds,
    )
    from label_studio_quorum.server.serve import serve as run

    run(config, host, port, user_and_password(basic_auth))
