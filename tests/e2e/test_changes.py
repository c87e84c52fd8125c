"""What changes in mid-project. test_service.py has deletions, edited answers, skips, locks and second answers."""

from pathlib import Path

import numpy as np
import pytest
from flask import Flask

from label_studio_quorum.demo.project import label_config, result_of
from label_studio_quorum.jobs.extracting.features import stored_features
from label_studio_quorum.store.database import Store
from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    assert_untouched,
    finals_of,
    open_ids,
    settings_of,
    tasks_of,
    vote,
)
from tests.harness import wait_for
from tests.loopback import serving


@pytest.fixture
def other_backend():
    """The address of a model that is not Quorum."""
    app = Flask(__name__)
    app.route("/<route>", methods=["GET", "POST"])(lambda route: {"model_version": "theirs", "results": []})
    with serving(app) as url:
        yield url


def test_the_labels_and_the_team_change(quorum, audio_project, account):
    project = audio_project(4)
    (first, second, empty, later), (one, other, unused, *_) = sorted(tasks_of(project)), project.clips.labels
    stayer, leaver = account("careful-1"), account(f"leaver-{project.id}")

    def offer(config):
        project.admin.patch(f"/api/projects/{project.id}/", {"label_config": config})

    quorum.connect(project.id, ["features=none", "check_rate=0"])
    given = [vote(leaver, first, one), vote(leaver, second, other), vote(leaver, empty, one, result=[])]
    assert quorum.wait_until_caught_up(project.id)["votes"] == 2
    assert project.final_labels() == {first: [one], second: [other], empty: [], later: []}

    # What one person's word had closed is asked again once there is someone to ask.
    offer(label_config([one, other, "Harp"]))
    given.append(vote(stayer, later, "Harp"))
    quorum.wait_until_caught_up(project.id)
    assert open_ids(project) == {first, second, empty, later}
    given += [vote(stayer, first, one), vote(stayer, second, other), vote(stayer, empty, "Harp")]
    given.append(vote(leaver, later, "Harp"))
    quorum.wait_until_caught_up(project.id)
    labels = {first: [one], second: [other], empty: ["Harp"], later: ["Harp"]}
    assert project.final_labels() == labels

    # A new kind of question has every annotation read again, and by then one of their authors is gone.
    organization = settings_of(project)["organization"]
    project.admin.delete(f"/api/organizations/{organization}/memberships/{leaver.id}/")
    offer(label_config([one, other, "Harp", unused]).replace('"single"', '"multiple"'))
    status = quorum.wait_until_caught_up(project.id)
    assert (status["faults"], len(status["annotators"]), project.final_labels()) == ([], 2, labels)
    assert_one_final_label_each(project)
    assert_untouched(project, given)


def test_a_task_is_edited_one_is_postponed_and_another_model_joins(
    quorum, audio_project, simulated_team, other_backend
):
    project = audio_project(4)
    team, tasks = simulated_team(project, ["careful"] * 2), tasks_of(project)
    first, *_, last = sorted(tasks)
    store = Store(Path(quorum.environment["QUORUM_DATA_DIR"]))

    def sound_alike():
        with store.reading() as connection:
            features = stored_features(store, connection, store.project(project.id))
        assert features.known.all()
        return np.array_equal(features.values[0], features.values[-1])

    quorum.connect(project.id, ["check_rate=0", "max_votes=1"])
    quorum.wait_until_caught_up(project.id)
    assert not sound_alike()

    project.admin.patch(f"/api/tasks/{last}/", {"data": tasks[first]["data"]})
    project.admin.post("/api/ml/", {"project": project.id, "url": other_backend, "title": "Theirs"})
    rows = [{"task": id, "model_version": "theirs", "result": result_of(project.clips.labels[0])} for id in tasks]
    project.admin.post(f"/api/projects/{project.id}/import/predictions", rows)
    project.admin.patch(f"/api/projects/{project.id}/", {"model_version": "Theirs", "show_collab_predictions": True})
    assert quorum.wait_until_caught_up(project.id)["faults"] == []
    assert sound_alike()

    postponed, session = team.next_task(0)["id"], team.accounts[0].session
    draft = {"result": result_of(project.clips.labels[1]), "was_postponed": True}
    session.post(f"/api/tasks/{postponed}/drafts", json=draft).raise_for_status()
    for _ in tasks:
        team.answer(1, wait_for(lambda: team.next_task(1), "a task, and at last the postponed one"))
    assert quorum.wait_until_caught_up(project.id)["votes"] == 4

    assert_blank_forms(team)
    assert all(len(finals) == 1 for finals in finals_of(project).values())
    assert [kept["result"] for kept in session.get(f"/api/tasks/{postponed}/drafts").json()] == [draft["result"]]
    assert project.admin.get(f"/api/projects/{project.id}/model-versions/")["theirs"] == 4
    assert len(project.admin.get("/api/ml/", project=project.id)) == 2
