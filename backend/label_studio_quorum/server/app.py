"""The four routes of an ML backend. The `hostname` and `access_token` that /setup carries are never read."""

import hmac
import re
from typing import Any

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, RequestEntityTooLarge

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.project import SECRET_HEADER
from label_studio_quorum.service import Service

# "Retrieve predictions" sends all the selected tasks at once, each with its annotations.
MAX_REQUEST_BYTES = 256 * 2**20
MAX_SETUP_BYTES = 4 * 2**20
MAX_REASON_CHARACTERS = 600


def create_app(service: Service, basic_auth: tuple[str, str] | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def authenticate() -> Response | None:
        # Label Studio sends its basic auth with everything but events, which carry the secret instead.
        is_event = request.endpoint == "webhook" and SECRET_HEADER in request.headers
        # The dashboard has a login of its own.
        if basic_auth is None or is_event or request.endpoint == "health" or request.blueprint == "dashboard":
            return None
        given = request.authorization
        if given and hmac.compare_digest(f"{given.username}:{given.password}".encode(), ":".join(basic_auth).encode()):
            return None
        refusal = _refusal(401, "give the user and password of QUORUM_BASIC_AUTH as the model's basic authentication")
        refusal.headers["WWW-Authenticate"] = 'Basic realm="Quorum"'
        return refusal

    @app.get("/")
    @app.get("/health")
    def health() -> Response:
        return jsonify(status="UP", model_class="Quorum")

    @app.post("/setup")
    def setup() -> Response:
        request.max_content_length = MAX_SETUP_BYTES
        body = _body()
        if not isinstance(body.get("schema"), str):
            raise BadRequest("schema must be the project's label config")
        return jsonify(model_version=service.setup(_project_id(body), body["schema"], body.get("extra_params")))

    @app.post("/predict")
    def predict() -> Response:
        body = _body()
        tasks = body.get("tasks")
        if not (isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)):
            raise BadRequest("tasks must be a list of objects")
        return jsonify(results=service.predict(_project_id(body), tasks))

    @app.post("/webhook")
    def webhook() -> Response:
        request.max_content_length = MAX_SETUP_BYTES
        body = _body()
        event = str(body.get("action"))
        if event == "START_TRAINING" and SECRET_HEADER not in request.headers:
            # The button calls the backend directly, without the webhook's headers.
            service.hint(_project_id(body))
        elif not service.fit(event, request.headers.get(SECRET_HEADER, "")):
            raise Forbidden("the event lacks the secret that Quorum sets on a connected project's webhook")
        return jsonify(status="ok")

    @app.errorhandler(QuorumError)
    def refuse(error: QuorumError) -> Response:
        return _refusal(400, str(error))

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> Response:
        if isinstance(error, RequestEntityTooLarge):
            return _refusal(413, f"the request is larger than the limit of {request.max_content_length:,} bytes")
        return _refusal(error.code or 500, error.description or error.name)

    return app


def _body() -> dict[str, Any]:
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise BadRequest("the body must be a JSON object")
    return body


def _project_id(body: dict[str, Any]) -> int:
    """From `"7.1735689600"`, which is the id and the creation time, or from the whole project that events carry."""
    project = body.get("project")
    if match := re.fullmatch(
        r"([0-9]{1,9})(\.[0-9]+)?", str(project.get("id") if isinstance(project, dict) else project)
    ):
        return int(match[1])
    raise BadRequest("project must be a project's id")


def _refusal(status: int, reason: str) -> Response:
    """Label Studio's form shows an error's reason phrase and never its body, and it shows the phrase as HTML."""
    response = jsonify(error=reason)
    printable = reason[:MAX_REASON_CHARACTERS].encode("unicode_escape").decode().replace("\\\\", "\\")
    response.status = f"{status} {printable.replace('&', '&amp;').replace('<', '&lt;')}"
    return response
