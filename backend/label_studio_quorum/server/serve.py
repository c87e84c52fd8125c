"""Running the backend as a process."""

import logging

from sqlalchemy.exc import OperationalError

from label_studio_quorum.config import Config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context, require_place
from label_studio_quorum.jobs.running.process import as_process
from label_studio_quorum.server.app import create_app
from label_studio_quorum.server.dashboard.login import FILE_NAME, checked, generated_password
from label_studio_quorum.server.dashboard.routes import HOME, add_dashboard
from label_studio_quorum.server.listening import listen
from label_studio_quorum.service import Service

log = logging.getLogger(__name__)


def serve(config: Config, host: str, port: int) -> None:
    with as_process(config) as context:
        remedy = "QUORUM_REDIS_URL for both" if config.database_url else "QUORUM_DATA_DIR"
        # A file's lock is released when nothing refers to it.
        _place = require_place(context, f"stop it or set {remedy}")
        _serve(context, host, port)


def _serve(context: Context, host: str, port: int) -> None:
    password, kept_in = _password(context)
    service = Service(context)
    app = create_app(service, context.config.basic_auth)
    add_dashboard(app, service, context, password)
    app.register_error_handler(OperationalError, lambda _: ("Quorum cannot reach its database. Try again soon.", 503))
    try:
        server = listen(app, host, port)
    except (OSError, ValueError) as error:
        raise QuorumError(f"cannot listen on {host}:{port} ({error}); choose another --host or --port") from None
    service.start()
    log.info("Quorum listens on http://%s:%d. Add this URL in a project's Settings > Model.", host, port)
    log.info("The dashboard is at http://%s:%d%s. Log in with the password in %s", host, port, HOME, kept_in)
    server.run()


def _password(context: Context) -> tuple[str, str]:
    """The dashboard's, and where the operator can find it."""
    config, store = context.config, context.store
    if config.dashboard_password:
        return checked(config.dashboard_password, "QUORUM_DASHBOARD_PASSWORD"), "QUORUM_DASHBOARD_PASSWORD"
    kept_in = str(config.data_dir / FILE_NAME) if store.is_sqlite else "the database, which `quorum password` prints"
    return generated_password(store, config.data_dir), kept_in
