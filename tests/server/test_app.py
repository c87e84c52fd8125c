"""The routes on their own. No job is started, so nothing here reaches a Label Studio."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.tags import root_of
from label_studio_quorum.server import app
from label_studio_quorum.server.app import MAX_SETUP_BYTES, create_app
from label_studio_quorum.service import Service
from tests.server.costly import bodies

COSTLY = bodies()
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


@pytest.mark.parametrize(
    "filling", ["<a/>" * app.MAX_CONFIG_TAGS, " " * app.MAX_CONFIG_CHARACTERS], ids=["tags", "text"]
)
def test_a_config_past_the_limit_is_refused(http, filling):
    reply = http.post("/setup", json={**SETUP, "schema": SETUP["schema"].replace("<View>", f"<View>{filling}")})
    assert reply.status.startswith("400 the label config has more than")


def test_a_config_cannot_name_a_local_file(http, tmp_path):
    (path := tmp_path / "private").write_text("hunter2")
    config = f'<!DOCTYPE View [<!ENTITY file SYSTEM "{path.as_uri()}">]>' + SETUP["schema"].replace("dog", "&file;")
    reply = http.post("/setup", json={**SETUP, "schema": config})
    assert reply.status_code == 400
    assert "hunter2" not in reply.text


@pytest.mark.parametrize("name", ["{folder}/planted.py", "planted", "planted:Extractor"])
def test_a_setting_cannot_name_code(http, tmp_path, monkeypatch, name):
    (tmp_path / "planted.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    reply = http.post("/setup", json={**SETUP, "extra_params": {"features": name.format(folder=tmp_path)}})
    assert reply.status_code == 400
    assert not (tmp_path / "planted.py.ran").exists()


class Unreadable(io.BytesIO):
    def readinto(self, _):
        raise AssertionError("the body was read")


@pytest.mark.parametrize(
    ("route", "size", "headers", "status"),
    [
        ("/setup", MAX_SETUP_BYTES + 1, {}, 413),
        ("/webhook", MAX_SETUP_BYTES + 1, {}, 413),
        ("/webhook", app.SMALL_BYTES + 1, {"X-Quorum-Secret": "guess"}, 403),
        ("/predict", app.MAX_BATCH_BYTES + 1, {}, 200),
        ("/predict", app.MAX_REQUEST_BYTES + 1, {}, 413),
    ],
)
def test_a_large_body_from_a_stranger_is_not_read(http, route, size, headers, status):
    body = {"wsgi.input": Unreadable(), "CONTENT_LENGTH": str(size), "CONTENT_TYPE": "application/json"}
    assert http.post(route, headers=headers, environ_overrides=body).status_code == status


def test_one_large_batch_is_read_at_a_time_and_others_are_asked_for_task_by_task(service, http, monkeypatch):
    def count(tasks):
        return len(http.post("/predict", json={**SETUP, "tasks": [{"id": 1}] * tasks}).json["results"])

    assert [count(app.MAX_BATCH_TASKS), count(app.MAX_BATCH_TASKS + 1)] == [app.MAX_BATCH_TASKS, 1]
    meanwhile, predict = [], service.predict

    def interrupted(*arguments):
        monkeypatch.setattr(service, "predict", predict)
        with ThreadPoolExecutor(1) as pool:
            meanwhile.extend(pool.map(count, [app.MAX_BATCH_TASKS, 10]))
        return predict(*arguments)

    monkeypatch.setattr(service, "predict", interrupted)
    assert count(app.MAX_BATCH_TASKS) == app.MAX_BATCH_TASKS
    assert meanwhile == [1, 10]


def test_basic_auth(service):
    http = create_app(service, ("studio", "open:sesame")).test_client()
    logins = (None, ("studio", "wrong"), ("studio", "open:sesame"))
    assert [http.post("/setup", json=SETUP, auth=login).status_code for login in logins] == [401, 401, 200]
    for route in ("/predict", "/webhook"):
        assert http.post(route, json={**SETUP, "tasks": [], "action": "START_TRAINING"}).status_code == 401
    training = {"action": "START_TRAINING", "project": {"id": 1}}
    assert http.post("/webhook", json=training, headers={"X-Quorum-Secret": "guess"}).status_code == 403


@pytest.mark.parametrize("name", COSTLY)
def test_a_short_request_cannot_come_to_much(http, name):
    config, extra_params, refusal = COSTLY[name]
    kept = parse_form.cache_info(), inputs_of.cache_info()
    reply = http.post("/setup", json={**SETUP, "schema": config, "extra_params": extra_params})
    assert refusal in reply.json["error"] if refusal else reply.status_code == 200
    assert (parse_form.cache_info(), inputs_of.cache_info()) == kept


def test_a_namespace_is_not_copied_into_every_name():
    assert max(len(tag.tag) for tag in root_of(COSTLY["a long namespace"][0]).iter()) < 10


@pytest.mark.parametrize("route", ["/setup", "/predict", "/webhook"])
def test_a_body_that_is_nested_too_deeply_is_refused(http, route):
    reply = http.post(route, data="[" * 5000 + "]" * 5000, content_type="application/json")
    assert (reply.status_code, "nested less deeply" in reply.text) == (400, True)
