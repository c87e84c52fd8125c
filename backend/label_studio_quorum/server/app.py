"""The four routes of an ML backend. The `hostname` and `access_token` that /setup carries are never read."""

import hmac
import re
import threading
from typing import Any

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, RequestEntityTooLarge

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.probes import PROBE_PATH, PROBE_REASON
from label_studio_quorum.label_studio.project import SECRET_HEADER
from label_studio_quorum.service import Service

# Anyone can send a body, and parsed JSON takes up to thirty times its size, so far less is parsed than is accepted.
MAX_REQUEST_BYTES = 256 * 2**20
MAX_SETUP_BYTES = 4 * 2**20
MAX_BATCH_BYTES = 16 * 2**20
MAX_BATCH_TASKS = 50_000
SMALL_BYTES = 256 * 2**10
# A config that offers the most labels that a question may have needs a tenth of these.
MAX_CONFIG_CHARACTERS = 1_000_000
MAX_CONFIG_TAGS = 20_000
MAX_REASON_CHARACTERS = 600


def create_app(service: Service, basic_auth: tuple[str, str] | None = None) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    large_batch = threading.Lock()

    @app.before_request
    def introduce() -> Response | None:
        # Not a route, so that it also runs in front of label-studio-ml's runner.
        return _refusal(404, PROBE_REASON + service.installation) if request.path == PROBE_PATH else None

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
        config = body.get("schema")
        if not isinstance(config, str):
            raise BadRequest("schema must be the project's label config")
        if len(config) > MAX_CONFIG_CHARACTERS or config.count("<") - config.count("</") > MAX_CONFIG_TAGS:
            raise BadRequest(
                f"the label config has more than {MAX_CONFIG_CHARACTERS:,} characters or {MAX_CONFIG_TAGS:,} tags; "
                "shorten it"
            )
        return jsonify(model_version=service.setup(_project_id(body), config, body.get("extra_params")))

    @app.post("/predict")
    def predict() -> Response:
        if _size() <= SMALL_BYTES:
            return _predictions(service)
        if _size() > MAX_BATCH_BYTES or not large_batch.acquire(blocking=False):
            return _one_at_a_time()
        try:
            return _predictions(service)
        finally:
            large_batch.release()

    @app.post("/webhook")
    def webhook() -> Response:
        if (secret := request.headers.get(SECRET_HEADER)) is None:
            # The Start Training button calls the backend directly, without the webhook's headers.
            request.max_content_length = MAX_SETUP_BYTES
            if (body := _body()).get("action") == "START_TRAINING":
                service.hint(_project_id(body))
                return jsonify(status="ok")
        # The secret names the project, so a large payload is not read. An unnamed event has the sync look at it all.
        elif service.fit(str(_body().get("action")) if _size() <= SMALL_BYTES else "", secret):
            return jsonify(status="ok")
        raise Forbidden("the event lacks the secret that Quorum sets on a connected project's webhook")

    @app.errorhandler(QuorumError)
    def refuse(error: QuorumError) -> Response:
        return _refusal(400, str(error))

    @app.errorhandler(RecursionError)
    def refuse_depth(_: RecursionError) -> Response:
        return _refusal(400, "the body must be a JSON object that is nested less deeply")

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> Response:
        if isinstance(error, RequestEntityTooLarge):
            return _refusal(413, f"the request is larger than the limit of {request.max_content_length:,} bytes")
        return _refusal(error.code or 500, error.description or error.name)

    return app


def _predictions(service: Service) -> Response:
    body = _body()
    tasks = body.get("tasks")
    if isinstance(tasks, list) and len(tasks) > MAX_BATCH_TASKS:
        return _one_at_a_time()
    if not (isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)):
        raise BadRequest("tasks must be a list of objects")
    return jsonify(results=service.predict(_project_id(body), tasks))


def _one_at_a_time() -> Response:
    """Retrieve Predictions sends all selected tasks at once. A single result has Label Studio ask for each in turn."""
    return jsonify(
        results=[[]],
        note=f"one large batch is read at a time, of at most {MAX_BATCH_BYTES:,} bytes and {MAX_BATCH_TASKS:,} tasks; "
        "send fewer tasks",
    )


def _size() -> int:
    # A body in chunks states no length, unless the server has gathered it first, as waitress does.
    size = request.content_length or (MAX_REQUEST_BYTES if "Transfer-Encoding" in request.headers else 0)
    if size > MAX_REQUEST_BYTES:
        raise RequestEntityTooLarge
    return size


def _body() -> dict[str, Any]:
    if not isinstance(body := request.get_json(), dict):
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
