"""`quorum export` on a store that is filled by hand, with every kind of row in it."""

import csv
import json
import tracemalloc
from contextlib import closing

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from label_studio_quorum.cli import app
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.reporting import export as exporting
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import CheckRow, ProjectRow, TaskRow, VoteRow

CHOICES = '<Choices name="mood" toName="text"><Choice value="=1+1"/><Choice value="é"/></Choices>'
RATING = '<Rating name="mood" toName="text" maxRating="5"/>'
EMAILS = ("=cmd@example.com", "b@example.com")


def config(question):
    return f'<View><Text name="text" value="$text"/>{question}</View>'


def fill(folder, question=CHOICES, first="=1+1", second="é", untouched=1):
    """Tasks 10 (agreed), 11 (deleted), 12 (machine), 13 (one vote) and `untouched` more. Task 99 is a check."""
    store = Store(folder)
    with closing(Mirror(store, store.enrol(1, "then", 0).key)) as mirror:
        row = mirror.project
        row.label_config, row.settings = config(question), {"features": "none"}
        signal = {"share": 0.5, "count": 2}
        trust = {"trust": 81.23, "carries_weight": True, "repeats": signal, "controls": signal, "agreement": signal}
        row.report = {"synced_at": 1, "annotators": [{"email": EMAILS[0], **trust}]}
        for id, email in enumerate(EMAILS):
            mirror.annotator(id + 1, email)
        tasks = [mirror.add_task(10 + number, "then") for number in range(4 + untouched)]
        for task in tasks:
            task.data = {"text": f"@line\n{task.id} \ud800", "label": [task.id]}
        tasks[0].source, tasks[0].answers = "agreed", {"mood": ["agreed", str(first)]}
        tasks[2].source, tasks[2].answers = "machine", {"mood": ["machine", str(second)]}
        mirror.forget(11)
        mirror.add_question("mood", None)
        mirror.add_check(
            CheckRow(project=row.key, key="k", number=0, task=0, annotator=0, purpose="repeat", time=0, id=99)
        )
        answers = [(0, 0, "ordinary", first), (0, 1, "audit", first), (3, 1, "ordinary", second)]
        answers += [(0, 0, "repeat", second), (3, 0, "control", second), (2, 0, "ordinary", None)]
        for number, (task, annotator, purpose, value) in enumerate(answers):
            who = {"project": row.key, "task": task, "question": "mood", "annotator": annotator, "purpose": purpose}
            kind, check = "skip" if value is None else "choice", "k" if purpose in ("repeat", "control") else None
            when = {"time": number, "annotation": number, "lead_time": 10}
            mirror.add_vote(VoteRow(**who, **when, kind=kind, value=value, check=check))
        mirror.save()
    return store


def export(folder, name, *options):
    arguments = ["export", "1", "--out", str(folder / name), "--data-dir", str(folder), *options]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    with (folder / name).open(newline="", encoding="utf-8") as file:
        if name.endswith(".csv"):
            return list(csv.DictReader(file))
        return json.load(file) if name.endswith(".json") else list(map(json.loads, file))


def test_csv_and_json_lines_say_the_same(tmp_path):
    fill(tmp_path)
    rows, records = export(tmp_path, "labels.csv"), export(tmp_path, "labels.jsonl")
    assert [(one["task"], one["label"], one["source"], one["votes"]) for one in records] == [
        (10, "=1+1", "agreed", 2),
        (12, "é", "machine", 0),
        (13, "é", "guess", 1),
        (14, None, "guess", 0),
    ]
    assert [row["label"] for row in rows] == ["'=1+1", "é", "é", ""]
    assert records[0]["data"] == {"text": "@line\n10 \ud800", "label": [10]}
    assert (rows[0]["text"], rows[0]["data_label"]) == ("'@line\n10 \\ud800", "[10]")
    for row, record in zip(rows, records, strict=True):
        shares = {label: float(row[f"p_{label}"]) for label in ("=1+1", "é")}
        assert shares == pytest.approx(record["distribution"], abs=1e-5)
        assert sum(shares.values()) == pytest.approx(1, abs=1e-5)
    assert export(tmp_path, "labels.txt", "--format", "jsonl") == records


@pytest.mark.parametrize(
    ("question", "first", "second"), [(CHOICES, "=1+1", "é"), (RATING, 2, 5)], ids=["choice", "rating"]
)
def test_label_studio_imports_the_labels_in_nobodys_name(label_studio, tmp_path, question, first, second):
    store = fill(tmp_path, question, first, second)
    with store.engine.begin() as connection:
        connection.execute(update(TaskRow).filter_by(deleted=False).values(data={"text": "naïve"}))
    exported, admin = export(tmp_path, "labels.json"), label_studio.admin
    project = admin.post("/api/projects/", {"title": "Imported", "label_config": config(question)})["id"]
    upload = {"file": ("labels.json", (tmp_path / "labels.json").read_bytes())}
    admin.http.post(f"/api/projects/{project}/import", files=upload).raise_for_status()

    tasks = admin.get("/api/tasks/", project=project, fields="all")["tasks"]
    assert [(task["data"], task["meta"]) for task in tasks] == [(task["data"], task["meta"]) for task in exported]
    assert [task["annotations"] for task in tasks] == [[]] * 4
    values = [[one["result"][0]["value"] for one in task["predictions"]] for task in tasks]
    closed = [[{"choices": [label]} if question == CHOICES else {"rating": label}] for label in (first, second)]
    assert values == [*closed, [], []]
    about = tasks[0]["meta"]["quorum"]
    assert (about["task"], about["label"], about["source"]) == (10, first, "agreed")
    assert tasks[0]["predictions"][0]["score"] == about["confidence"]
    assert max(about["distribution"], key=about["distribution"].get) == str(first)


def test_the_annotators_work_counts_checks(tmp_path):
    fill(tmp_path)
    known, newcomer = export(tmp_path, "people.jsonl", "--annotators")
    assert known == {
        **{"annotator": EMAILS[0], "trust": 81.2, "carries_weight": True, "repeats_share": 0.5, "repeats_count": 2},
        **{"controls_share": 0.5, "controls_count": 2, "agreement_share": 0.5, "agreement_count": 2, "work": 3},
        **{"work_ordinary": 1, "work_repeat": 1, "work_control": 1, "work_audit": 0, "skips": 1, "seconds": 40},
    }
    assert (newcomer["trust"], newcomer["work"], newcomer["work_audit"]) == (None, 2, 1)
    first, _ = export(tmp_path, "people.csv", "--annotators")
    assert (list(first), first["annotator"], first["work"]) == (list(known), f"'{EMAILS[0]}", "3")


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "labels.json"])
def test_a_failure_half_way_leaves_the_old_file(tmp_path, name):
    with fill(tmp_path).engine.begin() as connection:
        connection.exec_driver_sql("UPDATE tasks SET data = '{damaged' WHERE id = 14")
    (tmp_path / name).write_text("old")
    with pytest.raises(json.JSONDecodeError):
        export(tmp_path, name)
    assert (tmp_path / name).read_text() == "old"
    assert not list(tmp_path.glob("*.part"))


def test_memory_does_not_grow_with_the_tasks_data(tmp_path):
    store = fill(tmp_path, untouched=200)
    with store.engine.begin() as connection:
        connection.execute(update(TaskRow).values(data={"text": "a" * 50_000}))
        connection.execute(update(ProjectRow).values(settings={"features": "tfidf, vectors"}))
    for format in ("csv", "jsonl", "label-studio"):
        tracemalloc.start()
        exporting.export_labels(store, store.project(1), tmp_path / "out", format)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (tmp_path / "out").stat().st_size / 4


def test_what_cannot_be_written_is_refused(tmp_path):
    fill(tmp_path)
    for name in ("labels.xlsx", "quorum.sqlite3"):
        with pytest.raises(QuorumError, match="end the name in"):
            export(tmp_path, name)
    with pytest.raises(QuorumError, match="cannot import the annotators"):
        export(tmp_path, "people.json", "--annotators")


def test_a_project_without_a_model_says_why(tmp_path):
    store, model = fill(tmp_path), tmp_path / "model.safetensors"
    with pytest.raises(QuorumError, match="runs without a model"):
        export(tmp_path, "labels.csv", "--model", str(model))
    with store.engine.begin() as connection:
        connection.execute(update(ProjectRow).values(settings={"features": "tfidf"}))
    with pytest.raises(QuorumError, match="no model yet"):
        exporting.export_model(store, store.project(1), model)
    with pytest.raises(QuorumError, match=r"--model quorum\.safetensors"):
        export(tmp_path, "labels.csv", "--model", str(tmp_path / "quorum.sqlite3"))
    assert not model.exists()
