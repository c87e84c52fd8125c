"""The routes on their own. No job is started, so nothing here reaches a Label Studio."""

import pytest

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.server.app import MAX_SETUP_BYTES, create_app
from label_studio_quorum.service import Service

SETUP = {"project": "1.1735689600", "schema": label_config(["dog", "cat"]), "extra_params": ""}


@pytest.fixture
def service(tmp_path):
    return Service(open_context(Config("http://127.0.0.1:1", "token", tmp_path)))


@pytest.fixture
def http(service):
    return create_app(service).test_client()


def test_the_protocol(http):
    assert http.get("/health").json["status"] == "UP"
    assert http.post("/setup", json=SETUP).json["model_version"].startswith("quorum-model-")
    assert http.post("/predict", json={**SETUP, "tasks": [{"id": 1}, {}]}).json == {"results": [[], []]}
    assert http.post("/webhook", json={"action": "START_TRAINING", "project": {"id": 1}}).status_code == 200
    assert http.post("/webhook", json={"action": "TASKS_CREATED"}, headers={"X-Quorum-Secret": "é"}).status_code == 403


def test_a_reason_cannot_break_out_of_the_status_line_or_become_markup(http):
    typed = {"decoy_labels": ["<b>\r\nSet-Cookie: a=b \u732b"]}
    status = http.post("/setup", json={**SETUP, "extra_params": typed}).status
    assert status.startswith("400 decoy_labels has '&lt;b>")
    assert status.isascii()
    assert status.isprintable()


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/setup", []),
        ("/setup", {**SETUP, "schema": None}),
        ("/setup", {**SETUP, "project": "../users"}),
        ("/setup", {**SETUP, "project": "9" * 5000}),
        ("/predict", {**SETUP, "tasks": [1]}),
        ("/webhook", {"action": "START_TRAINING"}),
    ],
)
def test_a_malformed_request_is_a_400(http, route, body):
    assert http.post(route, json=body).status_code == 400


def test_a_request_past_the_limit_is_refused(http):
    reply = http.post("/setup", json={**SETUP, "schema": " " * MAX_SETUP_BYTES})
    assert reply.status == f"413 the request is larger than the limit of {MAX_SETUP_BYTES:,} bytes"


def test_basic_auth(service):
    http = create_app(service, ("studio", "open:sesame")).test_client()
    logins = (None, ("studio", "wrong"), ("studio", "open:sesame"))
    assert [http.post("/setup", json=SETUP, auth=login).status_code for login in logins] == [401, 401, 200]
    training = {"action": "START_TRAINING", "project": {"id": 1}}
    assert http.post("/webhook", json=training, headers={"X-Quorum-Secret": "guess"}).status_code == 403
