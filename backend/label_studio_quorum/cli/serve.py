"""`quorum serve`."""

from typing import Annotated

import typer

from label_studio_quorum.cli.connection import CONFIG_OPTIONS, with_config
from label_studio_quorum.config import Config


@with_config(*CONFIG_OPTIONS)
def serve(
    config: Config,
    host: Annotated[
        str, typer.Option(envvar="QUORUM_HOST", help="Use 0.0.0.0 to be reached from a container or another machine.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="QUORUM_PORT", min=1, max=65535)] = 9090,
) -> None:
    """Run the backend and its dashboard. Paste its URL into a project's Settings > Model to connect that project."""
    from label_studio_quorum.server.serve import serve as run

    run(config, host, port)
