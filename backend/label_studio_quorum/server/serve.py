"""Running the backend as a process."""

import logging
import os
import signal
import sys

from filelock import Timeout
from threadpoolctl import threadpool_limits
from waitress.server import create_server

from label_studio_quorum.config import Config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.media_addresses import AllowedHosts
from label_studio_quorum.server.app import MAX_REQUEST_BYTES, create_app
from label_studio_quorum.server.dashboard.login import FILE_NAME, checked, stored_password
from label_studio_quorum.server.dashboard.routes import HOME, add_dashboard
from label_studio_quorum.service import Service

log = logging.getLogger(__name__)


def serve(config: Config, host: str, port: int, basic_auth: tuple[str, str] | None) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("label_studio_quorum").setLevel(logging.INFO)
    # Half the machine stays free for requests, and for a Label Studio beside them.
    threadpool_limits(max(1, (os.cpu_count() or 1) // 2))
    AllowedHosts(config.media_hosts)  # A mistyped host is refused now, and not at the first clip.
    context = open_context(config)
    try:
        only_server = context.store.lock("server").acquire(blocking=False)
    except Timeout:
        raise QuorumError(f"another `quorum serve` uses {config.data_dir}; stop it or set QUORUM_DATA_DIR") from None
    password, kept_in = _password(config)
    try:
        context.client.whoami()
    except LabelStudioError as error:
        # Label Studio may just be slower to start, but a wrong token or address will not pass.
        if not error.may_pass:
            raise
    service = Service(context)
    app = create_app(service, basic_auth)
    add_dashboard(app, service, context, password)
    try:
        server = create_server(app, host=host, port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES)
    except (OSError, ValueError) as error:
        raise QuorumError(f"cannot listen on {host}:{port} ({error}); choose another --host or --port") from None
    # A sync can be stopped at any point, so there is nothing to wait for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with only_server:
        service.start()
        log.info("Quorum listens on http://%s:%d. Add this URL in a project's Settings > Model.", host, port)
        log.info("The dashboard is at http://%s:%d%s. Log in with the password in %s", host, port, HOME, kept_in)
        server.run()


def _password(config: Config) -> tuple[str, str]:
    """The dashboard's, and where the operator can find it."""
    if config.dashboard_password:
        return checked(config.dashboard_password, "QUORUM_DASHBOARD_PASSWORD"), "QUORUM_DASHBOARD_PASSWORD"
    return stored_password(config.data_dir), str(config.data_dir / FILE_NAME)
