"""Quorum as a `LabelStudioMLBase`, for teams that start their models with label-studio-ml's runner.

The runner builds a model for each request, so the one `Service` belongs to the process. It also hides from a model
what Quorum needs, which is why importing this module puts a hook in front of the runner's routes.
"""

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

from flask import Flask, Response, after_this_request, request
from flask.typing import ResponseReturnValue
from label_studio_ml.api import _server as runner
from label_studio_ml.model import LabelStudioMLBase
from werkzeug.exceptions import HTTPException

from label_studio_quorum.cli.connection import config_in_environment
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import open_context, require_place
from label_studio_quorum.label_studio.project import SECRET_HEADER
from label_studio_quorum.server.app import MAX_BATCH_BYTES, MAX_SETUP_BYTES, create_app
from label_studio_quorum.service import Service
from label_studio_quorum.store.locks import Lock

_starting = threading.Lock()


class QuorumModel(LabelStudioMLBase):  # type: ignore[misc]
    """Reads the environment as `quorum serve` does. The host and token that the runner hands over are never used."""

    def predict(self, tasks: list[dict[str, Any]], **_: Any) -> list[list[dict[str, Any]]]:
        # The runner keeps one model for all projects, and does not say which one is asking. The tasks do.
        match tasks:
            case [{"project": int(project)}, *_]:
                return _running().service.predict(project, tasks)
        return [[] for _ in tasks]

    def fit(self, *_: Any, event: str = "", data: Any = None, secret: str | None = None, **__: Any) -> dict[str, Any]:
        """Start a sync, which learns in the background. Without the webhook's secret, an event is only a hint."""
        service = _running().service
        match data:
            case _ if secret is not None:
                service.fit(event, secret)
            case {"project": {"id": int(project)}}:
                service.hint(project)
        return {}


@dataclass(frozen=True)
class _Running:
    service: Service
    app: Flask
    """Quorum's own, which is not served. Its checks and refusals are borrowed."""
    only_server: Lock | None


def _running() -> _Running:
    with _starting:
        return _start()


@cache
def _start() -> _Running:
    """Called at the first request and not on import, because a server may fork in between."""
    context = open_context(config_in_environment())
    only_server = require_place(context, "run one, with threads in place of workers")
    service = Service(context)
    service.start()
    return _Running(service, create_app(service, context.config.basic_auth), only_server)


def _before_the_runner() -> ResponseReturnValue | None:
    try:
        own = _running().app
    except QuorumError as error:
        runner.logger.error("Quorum cannot start: %s", error)
        return {"error": "Quorum cannot start; the runner's log has the cause"}, 503
    try:
        return own.preprocess_request() or _stand_in(own)
    except (QuorumError, HTTPException) as error:
        return own.handle_user_exception(error)


def _stand_in(own: Flask) -> ResponseReturnValue | None:
    match request.method, request.path:
        case "POST", "/setup":
            # The runner drops the settings and names its own version, where Quorum's is how it finds its projects.
            reply = cast(Response, own.view_functions["setup"]())
            after_this_request(lambda runners: reply if runners.status_code == 200 else runners)
        case "POST", "/predict" if (request.content_length or 0) > MAX_BATCH_BYTES:
            # Quorum's answer has Label Studio ask for each task in turn.
            return cast(Response, own.view_functions["predict"]())
        case "POST", "/webhook":
            # The runner would call `fit` in a forked process, out of the service's reach, and without the secret.
            # An event as large as a whole import is not read, which has the sync look at everything.
            event = request.get_json() if (request.content_length or 0) <= MAX_SETUP_BYTES else None
            action = str(event.get("action")) if isinstance(event, dict) else ""
            return QuorumModel().fit(event=action, data=event, secret=request.headers.get(SECRET_HEADER)), 201
    return None


# The runner parses all that it accepts.
runner.config["MAX_CONTENT_LENGTH"] = MAX_BATCH_BYTES
# Ahead of the runner's own hook, which reads the whole body for its log.
runner.before_request_funcs[None].insert(0, _before_the_runner)
