"""The login, JSON, metrics and media, on stored projects. No job is started, so nothing here reaches a Label Studio."""

import base64
from contextlib import closing
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import label_config
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.insight.flags import Flag
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.server.dashboard.login import FILE_NAME, TRIES, stored_password
from label_studio_quorum.server.dashboard.pages import PAGE_SIZE
from label_studio_quorum.store.findings import load_with_tasks, save_findings
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import FindingsRow, ProjectRow, TaskRow
from tests.core.projects import names, unanimous
from tests.server.stored import FIRST_ID, PASSWORD, SECONDS, dashboard_app, fill

PEOPLE = ['a"\\\nb@example.com', "second@example.com", "third@example.com"]
PAGE = b"<script>alert(1)</script>"
BEARER = {"Authorization": f"Bearer {PASSWORD}"}
PROJECT = "/dashboard/projects/1/"
PAGES = ["", "annotators", "annotators/0", "tasks", f"tasks/{FIRST_ID}", "settings"]
RATING = '<View><Text name="t" value="$text"/><Rating name="stars" toName="t" maxRating="10"/></View>'


@pytest.fixture
def context(tmp_path):
    context = open_context(Config("http://127.0.0.1:1", "token", tmp_path, public_url="https://label.example.com"))
    data = [{"audio": f"data:text/html;base64,{base64.b64encode(PAGE).decode()}", "\ud800": "\ud800"}, *[{}] * 24]
    rows = [*unanimous(range(20)), (20, 0, 0), (20, 1, 1), (20, 2, 2), (21, 0, 1), (21, 1, 2)]
    fill(context.store, 1, label_config(names(4)), data, rows, PEOPLE, max_votes=3, experts=["lead@example.com"])
    return context


@pytest.fixture
def http(context):
    return dashboard_app(context).test_client()


def figures(http, path, project=1, **query):
    reply = http.get(f"/dashboard/projects/{project}/{path}", query_string={"format": "json", **query}, headers=BEARER)
    assert reply.status_code == 200, reply.text
    return reply.json


def test_the_login_page_names_a_way_to_the_password_that_any_store_has(context):
    assert "quorum password" in dashboard_app(context).test_client().get("/dashboard/login").text


def test_nothing_but_the_login_and_its_assets_is_served_without_the_password(context):
    app = dashboard_app(context)
    http, paths = app.test_client(), app.url_map.bind("")
    values = {"project": 1, "id": FIRST_ID, "number": 0, "rest": "x", "filename": "refresh.js"}
    served = set()
    for rule in app.url_map.iter_rules():
        if rule.endpoint.startswith("dashboard.") and "GET" in rule.methods:
            path = paths.build(rule.endpoint, {name: values[name] for name in rule.arguments})
            replies = [http.get(path), http.get(f"{path}?format=json")]
            served |= {rule.endpoint for reply in replies if reply.status_code not in (302, 401)}
            assert not any("example.com" in reply.text for reply in replies)
            assert all("default-src 'none'" in reply.headers["Content-Security-Policy"] for reply in replies)
    assert served == {"dashboard.login", "dashboard.static", "dashboard.style"}
    assert http.get("/metrics").status_code == 401


def test_logging_in_and_out(http):
    assert http.get("/", headers={"Accept": "text/html,*/*;q=0.8"}).location == "/dashboard/"
    assert http.get("/").json["status"] == "UP"
    form = http.get(f"{PROJECT}tasks?list=open").location
    assert http.post(form, data={"password": "wrong é"}).status_code == 403

    reply = http.post(form, data={"password": PASSWORD})

    assert reply.location == f"{PROJECT}tasks?list=open"
    assert all(part in reply.headers["Set-Cookie"] for part in ("HttpOnly", "SameSite=Lax", "Path=/dashboard/"))
    assert http.get(reply.location).headers["Cache-Control"] == "no-store"
    assert http.post("/dashboard/login?next=//example.com/", data={"password": PASSWORD}).location == "/dashboard/"
    http.post("/dashboard/logout")
    assert http.get(PROJECT).status_code == 302


def test_guessing_is_cut_short_for_that_address_alone(http):
    tries = [http.get("/metrics", auth=("any", f"guess {number}")).status_code for number in range(TRIES + 1)]
    assert tries == [401] * TRIES + [429]
    assert http.post("/dashboard/login", data={"password": PASSWORD}).status_code == 429
    assert http.get("/metrics", auth=("any", PASSWORD), environ_base={"REMOTE_ADDR": "127.0.0.2"}).status_code == 200


def test_label_studios_basic_auth_neither_opens_nor_blocks_the_dashboard(context):
    http = dashboard_app(context, ("studio", "its password")).test_client()
    assert http.get("/metrics", auth=("studio", "its password")).status_code == 401
    assert http.get("/metrics", headers=BEARER).status_code == 200
    assert http.post("/setup", json={}, headers=BEARER).status_code == 401


def test_the_generated_password_is_private_and_kept(tmp_path):
    password = stored_password(tmp_path)
    assert (tmp_path / FILE_NAME).stat().st_mode & 0o777 == 0o600
    assert stored_password(tmp_path) == password == (tmp_path / FILE_NAME).read_text().strip()
    (tmp_path / FILE_NAME).write_text("1234\n")
    with pytest.raises(QuorumError, match="at least 8 characters"):
        stored_password(tmp_path)


def test_json_and_metrics_hold_the_same_figures(http):
    findings = figures(http, "")["findings"]
    families = text_string_to_metric_families(http.get("/metrics", headers=BEARER).text)
    metrics = {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}

    states = {name: count for name, count in findings["tasks_by_status"].items() if count}
    assert states == {"agreed": 20, "unresolved": 1, "open": 4}
    assert all(metrics["quorum_tasks", "1", name] == count for name, count in states.items())
    assert findings["seconds_a_vote"] == SECONDS
    assert metrics["quorum_krippendorff_alpha", "1"] == findings["agreement"]["alpha"]
    trust = {person["name"]: person["trust"] for person in findings["annotators"]}
    assert {name: metrics["quorum_annotator_trust", "1", name] for name in PEOPLE} == trust


def test_a_task_says_why_it_has_its_label(http):
    agreed, unresolved, waiting, untouched = (figures(http, f"tasks/{FIRST_ID + task}") for task in (1, 20, 21, 24))
    assert agreed["sentence"].startswith(
        "Quorum closed this task as “label 1”: 3 of 3 votes are for it. Counting trust"
    )
    assert [vote["weight"] for vote in agreed["votes"]] == pytest.approx([1, 1, 1], abs=0.5)
    assert agreed["beliefs"][0]["label"] == "label 1"
    assert (
        "its best guess: 1 of 3 votes is for it. That does not settle it, but max_votes is 3." in unresolved["sentence"]
    )
    assert waiting["sentence"].startswith("Quorum is waiting for another vote on this task. The best guess is")
    assert (untouched["votes"], untouched["beliefs"]) == ([], [])
    listed = http.get(f"{PROJECT}tasks", headers=BEARER).text
    assert f'href="https://label.example.com/projects/1/data?task={FIRST_ID + 20}"' in listed


@pytest.mark.parametrize(
    ("source", "label", "told"),
    [
        ("machine", "label 2", "Quorum closed this task as “label 2” on the model's word, with no vote."),
        ("self_trained", "label 2", "has no audit."),
        ("guess", None, "Quorum reopened this task. It has 0 votes"),
    ],
)
def test_a_decision_is_told_with_its_time_before_the_findings_catch_up(context, http, source, label, told):
    with closing(Mirror(context.store, context.store.project(1).key)) as mirror:
        task = mirror.tasks[24]
        for at, answer in enumerate([["machine", "label 1"], [source, label]]):
            task.source, task.answers = answer[0], {"label": answer}
            mirror.log_decision(task, "label", 100.0 + at, 0.9, 0)
        mirror.save()
    page = figures(http, f"tasks/{task.id}")
    assert told in page["sentence"]
    assert (page["decided_at"], [one["label"] for one in page["decisions"]]) == (101.0, [label, "label 1"])
    assert "On <time" in http.get(f"{PROJECT}tasks/{task.id}", headers=BEARER).text


def test_a_machine_label_does_not_deny_the_votes_that_it_has(context, http):
    with context.store.engine.begin() as connection:
        connection.execute(
            update(TaskRow).filter_by(number=21).values(source="machine", answers={"label": ["machine", "label 3"]})
        )
    assert figures(http, f"tasks/{FIRST_ID + 21}")["sentence"].endswith("the model's word, and not on its votes.")


def test_a_crowd_is_paged_and_its_least_trusted_are_named_first(context, http):
    crowd = [f"{number}@example.com" for number in range(PAGE_SIZE + 2)]
    rows = [(task, who, task % 4) for task in range(4) for who in range(len(crowd))]
    key, _ = fill(context.store, 2, label_config(names(4)), [{}] * 4, rows, crowd)
    findings, table = load_with_tasks(context.store, key, "label")
    people = [replace(person, flags=(Flag("too_fast", "Hasty."),)) for person in findings.annotators]
    people[0] = replace(people[0], difficulty=2.0)
    save_findings(context.store, key, "label", replace(findings, annotators=tuple(people)), table)

    def text(path):
        return http.get(f"/dashboard/projects/2/{path}", headers=BEARER).text

    listed = [[person["name"] for person in figures(http, "annotators", 2, page=page)["listed"]] for page in (1, 2)]
    assert listed == [[person.name for person in part] for part in (people[:PAGE_SIZE], people[PAGE_SIZE:])]
    first = text("annotators")
    assert [first.count(f'id="{part}-') for part in ("trust", "flags", "work")] == [PAGE_SIZE] * 3
    assert f'id="flags-{people[-1].number}"' in first
    assert 'href="/dashboard/projects/2/annotators?page=2"' in first
    assert f"{people[-1].name}, {people[-2].name} and others" in text("")
    assert ["slip more than usual" in text(f"annotators/{person.number}") for person in people[:2]] == [True, False]


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({"budget": 10}, "The budget is spent", "No more votes needed"),
        ({"budget": 35}, "Up to 5 more votes in the budget", "votes needed"),
        ({"dry_run": True, "max_votes": 5}, "A dry run does not choose the votes", "that Quorum has closed"),
    ],
)
def test_neither_a_spent_budget_nor_a_dry_run_passes_for_success(context, http, settings, said, unsaid):
    fill(context.store, 2, label_config(names(4)), [{}] * 30, unanimous(range(10)), PEOPLE, **settings)
    text = http.get("/dashboard/projects/2/", headers=BEARER).text
    assert (said in text, unsaid in text) == (True, False)


def test_the_text_to_paste_keeps_the_other_settings(http):
    page = figures(http, "settings", level=0.95)
    assert page["paste"] == '{"max_votes": 3, "experts": ["lead@example.com"], "agreement": 0.95}'
    assert {row["key"]: row["value"] for row in page["values"]}["agreement"] == 0.9


@pytest.mark.parametrize("method", ["quorum", "tdal"])
def test_every_page_shows_a_rating(context, http, method):
    rows = [(task, annotator, task % 9 + annotator % 2) for task in range(30) for annotator in range(3)]
    fill(context.store, 2, RATING, [{"text": "Fine."}] * 40, rows, PEOPLE, method=method)
    assert [http.get(f"/dashboard/projects/2/{page}", headers=BEARER).status_code for page in PAGES] == [200] * 6
    task = figures(http, f"tasks/{FIRST_ID}", 2)
    assert "3 of 3 votes are close to it" in task["sentence"]
    assert (task["content"]["text"], [vote["answer"] for vote in task["votes"]]) == ("Fine.", ["1", "2", "1"])
    assert figures(http, "", 2)["findings"]["agreement"]["level"] == "interval"


def test_a_file_is_served_in_ranges_and_never_as_a_page(http):
    reply = http.get(f"{PROJECT}tasks/{FIRST_ID}/media", headers={**BEARER, "Range": "bytes=1-6"})
    assert (reply.status_code, reply.data, reply.mimetype) == (206, b"script", "application/octet-stream")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    missing = http.get(f"{PROJECT}tasks/{FIRST_ID + 1}/media?format=json", headers=BEARER)
    assert (missing.status_code, "not a link to media" in missing.json["error"]) == (502, True)


def test_faults_and_a_stopped_sync_show_with_findings_that_cannot_be_read(context, http):
    with context.store.engine.begin() as connection:
        connection.execute(update(FindingsRow).values(figures='{"from": "another release"}'))
        connection.execute(update(ProjectRow).values(report={"synced_at": 1.0, "faults": ["Do <this> about it"]}))
    for page in ("", "annotators", "tasks", f"tasks/{FIRST_ID}", "settings"):
        text = http.get(PROJECT + page, headers=BEARER).text
        assert all(part in text for part in ("Not syncing.", "Do &lt;this&gt; about it", "quorum doctor 1"))
    assert 'quorum_syncing{project="1"} 0.0' in http.get("/metrics", headers=BEARER).text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/dashboard", 200),
        ("/dashboard/projects/1", 200),
        (f"/dashboard/projects/{10**30}/", 404),
        (f"{PROJECT}annotators/9", 404),
        (f"{PROJECT}tasks/{10**30}", 404),
        (f"{PROJECT}tasks?id={10**30}", 404),
        (f"{PROJECT}tasks?id={FIRST_ID}", 200),
        (f"{PROJECT}tasks?list=__class__", 404),
        (f"{PROJECT}tasks?list=open&page={10**30}", 200),
        (f"{PROJECT}tasks?page=-1&id=x", 200),
        (f"{PROJECT}settings?level=nan", 200),
        ("/dashboard/static/../../routes.py", 404),
    ],
)
def test_an_odd_address_gets_a_page(http, path, status):
    reply = http.get(path, headers=BEARER, follow_redirects=True)
    assert (reply.status_code, reply.mimetype) == (status, "text/html")


def test_a_signed_link_in_a_tasks_data_is_not_shown(context, http):
    link = "https://user:hunter2@files.example.com/a.wav?Signature=hunter2"
    fill(context.store, 2, label_config(names(4)), [{"audio": link, "more": {"copy": link}}], [], [])
    for format in ("html", "json"):
        page = http.get(f"/dashboard/projects/2/tasks/{FIRST_ID}?format={format}", headers=BEARER).text
        assert "https://files.example.com/a.wav?…" in page
        assert "hunter2" not in page
