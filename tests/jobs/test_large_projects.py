"""What keeps a large project quick and small, seen in the requests of syncs that run in this process."""

import json
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from label_studio_quorum.config import Config
from label_studio_quorum.demo.project import Project, is_check, label_config, result_of
from label_studio_quorum.features.vectors import Packed
from label_studio_quorum.jobs import handover
from label_studio_quorum.jobs import sync as syncing
from label_studio_quorum.jobs.context import Context, open_context
from label_studio_quorum.jobs.reading import reader as reading
from label_studio_quorum.jobs.reporting.predictions import predictions_from
from label_studio_quorum.jobs.sync import Sync
from label_studio_quorum.label_studio.final_labels import FinalLabels, Verdict
from label_studio_quorum.label_studio.versions import role_of, version_name
from label_studio_quorum.store import mirror
from label_studio_quorum.store.tables import CheckRow
from tests.e2e.observing import assert_one_final_label_each, assert_untouched, open_ids, own_tasks, tasks_of, vote
from tests.harness import Quorum, wait_for

TASKS, LABELS = 40, ("cat", "dog")
CONFIG = label_config(LABELS).replace("<Audio", "<Video")


@dataclass
class Stopped:
    """A project with a maximum of 3, whose server has taken it over and been killed."""

    project: Project
    ids: list
    context: Context
    replies: list

    def sync(self):
        return closing(Sync(self.context, self.context.store.project(self.project.id).key, lambda: None))

    def catch_up(self, sync):
        wait_for(lambda: sync.run(True) and sync.mirror.project.report["caught_up"], "the sync to catch up")

    def sent(self, method, path):
        return [one for one in self.replies if one.request.method == method and one.url.path.endswith(path)]


@pytest.fixture
def stopped(label_studio, tmp_path):
    admin, rng = label_studio.admin, np.random.default_rng(0)
    created = admin.post("/api/projects/", {"title": "Large", "label_config": CONFIG, "maximum_annotations": 3})
    project = Project(admin, created["id"], None)
    # The last shows nothing, so only its vector proves that a caller of /predict knows it.
    clips = [*(f"/{number}.mp4" for number in range(TASKS - 1)), ""]
    vectors = rng.normal(size=(TASKS, 64)).tolist()
    rows = [{"audio": clip, "embedding": one, "more": {"clip": one}} for clip, one in zip(clips, vectors, strict=True)]
    admin.post(f"/api/projects/{project.id}/import", rows)
    with Quorum(label_studio, tmp_path) as quorum:
        quorum.connect(project.id, ["agreement=0.5", "check_rate=0", "auto_label=false"])
        quorum.wait_until_caught_up(project.id)
        quorum.kill()
    context = open_context(Config(label_studio.url, label_studio.token, Path(quorum.environment["QUORUM_DATA_DIR"])))
    replies = []
    context.client.http.event_hooks["response"].append(replies.append)
    return Stopped(project, sorted(own_tasks(project)), context, replies)


def test_bulk_labels_vectors_and_detaching_without_a_listing(stopped, account, monkeypatch):
    monkeypatch.setattr(mirror, "TASKS_AT_ONCE", 7)
    project, ids, admin = stopped.project, stopped.ids, stopped.project.admin
    data = {id: task["data"] for id, task in own_tasks(project).items()}
    votes = [vote(account("careful-1"), id, LABELS[id % 2]) for id in ids[:14]]
    votes += [vote(account("careful-2"), id, LABELS[id % 2]) for id in ids[:14]]

    with stopped.sync() as sync:
        revision = sync.mirror.task_revision
        sync.run(True)
        imports = [json.loads(one.request.content)[0] for one in stopped.sent("POST", "/import/predictions")]
        assert [role_of(row["model_version"]) for row in imports] == ["order", "final"]
        wait_for(lambda: not sync._pruner.busy, "old orders to be deleted")
        assert imports[1]["model_version"] in admin.get(f"/api/projects/{project.id}/model-versions/")
        stopped.catch_up(sync)
        assert imports[1]["model_version"] not in admin.get(f"/api/projects/{project.id}/model-versions/")
        assert open_ids(project) == set(ids[14:])

        # Reading a task again is no change to its data, and the features are those of the vectors.
        assert sync.mirror.task_revision == revision
        assert all(isinstance(task.data["embedding"], Packed) for task in sync.mirror.tasks)
        assert isinstance(sync.mirror.tasks[0].data["more"]["clip"], Packed)
        vectors = np.array([data[id]["embedding"] for id in ids])
        assert np.corrcoef(sync.decision.snapshot.features.values.ravel(), vectors.ravel())[0, 1] > 0.999999
        nudged = data[ids[-1]] | {"embedding": [number + 1e-12 for number in data[ids[-1]]["embedding"]]}
        known, unknown = predictions_from(sync, [(ids[-1], data[ids[-1]]), (ids[-1], nudged)])
        assert (bool(known), unknown) == (True, None)
        admin.patch(f"/api/tasks/{ids[-1]}/", {"data": nudged})
        stopped.catch_up(sync)
        assert sync.mirror.whole_data(sync.mirror.tasks[-1]) == nudged

        key = sync.mirror.project.key
        sync.mirror.add_check(CheckRow(project=key, key="k", number=0, task=0, annotator=0, purpose="repeat", time=0))
        sync._checks.write(sync.decision)
        assert [task["data"] for task in tasks_of(project).values() if is_check(task)] == [data[ids[0]]]

        sync.mirror.set_label_config(CONFIG.replace("</View>", '<Text name="numbers" value="$embedding"/></View>'))
        assert sync.mirror.tasks[1].data["embedding"] == data[ids[1]]["embedding"]

    stopped.replies.clear()
    handover.detach_project(stopped.context, stopped.context.store.project(project.id), lambda *_: None)
    tasks = tasks_of(project)
    assert {id: (task["overlap"], task["is_labeled"]) for id, task in tasks.items()} == {
        id: (3, id in ids[:14]) for id in ids
    }
    assert_one_final_label_each(project)
    assert_untouched(project, votes)
    queries = [json.loads(one.url.params["query"]) for one in stopped.sent("GET", "/api/tasks/")]
    unselected = [query["filters"]["items"] for query in queries if "selectedItems" not in query]
    assert unselected
    assert ["filter:tasks:id"] not in [[item["filter"] for item in items] for items in unselected]


def test_bulk_labels_are_read_back_from_their_ids_unless_a_person_came_between(stopped, account):
    project, ids = stopped.project, stopped.ids[:4]
    with stopped.sync() as sync:
        reader, verdicts = sync._reader, {"label": Verdict(LABELS[0], "machine", 0.9, 0)}
        labels = FinalLabels(reader.project, stopped.context.accounts.own(), reader.intake.form)
        vote(account("careful-1"), ids[1], LABELS[1])
        reader.just_added = labels.add_many({version_name("final", "0123abcd", 1): dict.fromkeys(ids, verdicts)})
        [[edited], [deleted]] = (tasks_of(project)[id]["annotations"] for id in ids[2:])
        session = account("careful-2").session
        session.patch(f"/api/annotations/{edited['id']}/", json={"result": result_of(LABELS[1])}).raise_for_status()
        session.delete(f"/api/annotations/{deleted['id']}/").raise_for_status()
        vote(account("careful-2"), ids[3], LABELS[1])

        def filed():
            return [
                (task.finals, task.edits, task.authors, task.is_labeled, task.data) for task in sync.mirror.tasks[:4]
            ]

        stopped.replies.clear()
        reader.changes()
        pages = [one.json()["tasks"] for one in stopped.sent("GET", "/api/tasks/")]
        assert [task["id"] for page in pages for task in page if "annotations" in task and task["id"] in ids] == ids[1:]
        first = filed()
        assert [(len(finals), len(edits), authors) for finals, edits, authors, *_ in first] == [
            (1, 0, 0),
            (1, 0, 1),
            (0, 1, 1),
            (0, 0, 1),
        ]
        reader.tasks(ids)
        assert filed() == first


def assert_overlap_is_read_by_its_stamps(stopped, reader, monkeypatch):
    """As after a bulk write. A change that was committed late is still found, and is all that is read in full."""
    admin, last = stopped.project.admin, stopped.ids[-1]
    with monkeypatch.context() as patch:
        patch.setattr(reading, "OVERLAP_SECONDS", 3600)
        patch.setattr(reading, "IDS_A_REQUEST", TASKS)
        reader.changes()
        admin.patch(f"/api/tasks/{last}/", {"overlap": 2})
        reader.mirror.project.read_at = admin.now() + 30
        stopped.replies.clear()
        assert reader.changes()
    assert reader.mirror.task_with_id[last].overlap == 2
    in_full = [one.json() for one in stopped.sent("GET", "/api/tasks/") if "fields" in one.url.params]
    assert [task["id"] for page in in_full for task in page["tasks"]] == [last]


def test_detaching_finds_what_the_stopped_server_never_saw(stopped, account, monkeypatch):
    project, ids, admin = stopped.project, stopped.ids, stopped.project.admin
    votes = [vote(account(name), id, LABELS[0]) for name in ("careful-1", "careful-2") for id in ids[:2]]
    with stopped.sync() as sync:
        stopped.catch_up(sync)
        assert_overlap_is_read_by_its_stamps(stopped, sync._reader, monkeypatch)
    [edited] = [one for one in tasks_of(project)[ids[0]]["annotations"] if one["id"] not in {v["id"] for v in votes}]
    editor = account("careful-3")
    editor.session.patch(f"/api/annotations/{edited['id']}/", json={"result": result_of(LABELS[1])}).raise_for_status()
    for name in ("careful-1", "careful-2", "careful-3"):
        vote(account(name), ids[2], LABELS[0])
    vote(account("careful-1"), ids[3], LABELS[0])
    admin.patch(f"/api/tasks/{ids[4]}/", {"overlap": 0, "is_labeled": True})
    # As many tasks as before. None of this shows as a change: it is as if it had all been committed late.
    admin.post(f"/api/projects/{project.id}/import", [{"audio": "/new.mp4"}])
    admin.delete(f"/api/tasks/{ids[5]}/")
    with stopped.sync() as sync:
        sync.mirror.project.read_at = admin.now() + 30
        sync.mirror.save()

    row = stopped.context.store.project(project.id)
    with monkeypatch.context() as patch:
        patch.setattr(handover, "_restore_tasks", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            handover.detach_project(stopped.context, row, lambda *_: None)
    handover.detach_project(stopped.context, row, lambda *_: None)

    tasks = tasks_of(project)
    assert {task["overlap"] for task in tasks.values()} == {3}
    assert tasks.keys() - open_ids(project) == set(ids[:3])
    assert {one["id"]: one["completed_by"] for one in tasks[ids[0]]["annotations"]}[edited["id"]] == editor.id
    with stopped.sync() as sync:
        assert sync.mirror.task_with_id.keys() == tasks.keys()


def test_a_survey_that_is_due_waits_for_a_vote_but_not_for_long(stopped, account, monkeypatch):
    project, clock = stopped.project, SimpleNamespace(now=time.time())
    with stopped.sync() as sync:
        stopped.catch_up(sync)
        monkeypatch.setattr(syncing, "POLLS_A_SURVEY", 0)
        monkeypatch.setattr(syncing, "time", SimpleNamespace(time=lambda: clock.now, monotonic=time.monotonic))
        for votes, (seconds, surveyed) in enumerate([(0, False), (syncing.LONGEST_PARTIAL_SECONDS, True)], start=1):
            clock.now = sync._read_at + seconds
            vote(account("careful-1"), stopped.ids[votes], LABELS[0])
            stopped.replies.clear()
            sync.run(False)
            assert len(sync.decision.snapshot.votes) == votes
            assert bool(stopped.sent("GET", f"/api/projects/{project.id}/")) == surveyed
