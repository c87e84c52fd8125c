"""The backend among several projects, tokens, strangers and changing tasks."""

import shutil
from pathlib import Path

import httpx
import pytest

from label_studio_quorum.demo.project import is_check, label_in
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.accounts import token_of
from label_studio_quorum.label_studio.project import SECRET_HEADER
from tests.e2e.observing import (
    assert_one_final_label_each,
    finals_of,
    open_ids,
    settings_of,
    tasks_of,
    truth_of,
    vote,
    written_order,
)
from tests.harness import RELEASE, Quorum, wait_for


def test_two_projects_with_a_personal_token_and_a_supplied_account(label_studio, audio_project, account, tmp_path):
    operator, writer, annotator = account("operator"), account("label-writer"), account("careful-1")
    environment = {
        "LABEL_STUDIO_API_KEY": token_of(operator.session),
        "QUORUM_ACCOUNT_API_KEY": token_of(writer.session),
        "QUORUM_BASIC_AUTH": "studio:open sesame",
        # Too slow to be of help, so it is the webhook that is tested.
        "QUORUM_POLL_SECONDS": "3000",
    }
    # 1.13 has only legacy tokens.
    assert environment["LABEL_STUDIO_API_KEY"].count(".") == (2 if RELEASE >= (1, 20) else 0)
    projects = audio_project(3, maximum_annotations=3), audio_project(3, seed=1)
    with Quorum(label_studio, tmp_path, **environment) as quorum:
        assert httpx.post(f"{quorum.url}/setup", json={}).status_code == 401
        for project in projects:
            quorum.connect(project.id)
            wait_for(lambda project=project: quorum.status(project.id)["features"]["done"] == 3, "features")
        for project in projects:
            task, label = min(truth_of(project).items())
            vote(annotator, task, label)
            wait_for(lambda project=project, task=task: len(tasks_of(project)[task]["annotations"]) == 2, "a label")
            assert {one["completed_by"] for one in tasks_of(project)[task]["annotations"]} == {annotator.id, writer.id}
        labelled = open_ids(projects[0])
        del quorum.environment["QUORUM_ACCOUNT_API_KEY"]
        quorum.run("detach", projects[0].id)
        assert open_ids(projects[0]) == labelled
    assert not any(secret in quorum.log.read_text() for secret in list(environment.values())[:3])


def test_a_check_that_is_left_on_a_screen_can_still_be_answered(quorum, audio_project, simulated_team, account):
    project = audio_project(12)
    team, truth = simulated_team(project, ["careful"] * 2), truth_of(project)
    quorum.connect(project.id, ["check_rate=0.5", "features=none", "experts=expert@example.com"])
    vote(account("expert"), min(truth), truth[min(truth)])
    quorum.finish(team, limit=1, only=[1])
    while (on_screen := team.next_task(0))["id"] in truth:
        team.answer(0, on_screen)
        quorum.wait_until_caught_up(project.id)

    def skips():
        return settings_of(project)["skipped_annotations_number"]

    assert skips() > 0
    wait_for(lambda: not skips(), "the copy to be withdrawn")
    assert not any(map(is_check, project.admin.get(f"/api/projects/{project.id}/export", exportType="JSON")))
    # Had the copy been deleted, this task would now have its id.
    project.admin.post(f"/api/projects/{project.id}/import", [tasks_of(project)[max(truth)]["data"]])
    assert team.answer(0, on_screen)
    wait_for(lambda: not any(map(is_check, project.tasks())), "the copy to be removed")
    status = quorum.wait_until_caught_up(project.id)
    assert (status["votes_by_purpose"]["control"], status["votes"]) == (1, len(team.answers) + 1)


def test_tasks_that_one_person_skipped_wait_for_another(quorum, audio_project, simulated_team):
    project = audio_project(13)
    team = simulated_team(project, ["careful"] * 2)
    quorum.connect(project.id, ["features=none"])
    for id in truth_of(project):
        team.accounts[0].session.post(f"/api/tasks/{id}/annotations/", json={"result": [], "was_cancelled": True})
    assert quorum.wait_until_caught_up(project.id)["open"] == 13
    assert team.next_task(0) is None
    assert team.next_task(1)


def test_forged_requests_change_nothing_and_learn_nothing(quorum, audio_project, account):
    project, stranger = audio_project(24), audio_project(2)
    truth, before = truth_of(project), settings_of(stranger)
    quorum.connect(project.id)
    for id in sorted(truth)[:20]:
        vote(account("careful-1"), id, truth[id])
    quorum.wait_until_caught_up(project.id)

    for id in (project.id, stranger.id):
        forged = {"project": f"{id}.0", "schema": before["label_config"], "extra_params": '{"agreement": 0.5}'}
        forged |= {"hostname": "http://127.0.0.1:1", "access_token": "stolen"}
        assert httpx.post(f"{quorum.url}/setup", json=forged).status_code == 200
    event = {"action": "ANNOTATION_CREATED", "project": {"id": project.id}}
    [webhook] = (one for one in project.admin.get("/api/webhooks/", project=project.id) if one["is_active"])
    statuses = [
        httpx.post(f"{quorum.url}/webhook", json=event, headers=headers).status_code
        for headers in ({}, {SECRET_HEADER: "guess"}, webhook["headers"])
    ]
    assert statuses == [403, 403, 200]
    assert quorum.wait_until_caught_up(project.id)["settings"] == {}
    assert settings_of(stranger) == before
    with pytest.raises(QuorumError, match="has not been connected"):
        quorum.status(stranger.id)

    last = tasks_of(project)[max(truth)]
    asked = [{"id": last["id"], "data": last["data"]}, {"id": last["id"], "data": {"audio": "?"}}, {"id": last["id"]}]
    reply = httpx.post(f"{quorum.url}/predict", json={"project": f"{project.id}.0", "tasks": asked})
    [guess], *others = reply.json()["results"]
    assert others == [[], []]
    assert label_in(guess["result"]) in project.clips.labels
    assert 0 < guess["score"] <= 1

    selected = {"selectedItems": {"all": False, "included": [last["id"]]}}
    project.admin.post("/api/dm/actions", selected, id="retrieve_tasks_predictions", project=project.id)
    assert [shown["result"] for shown in tasks_of(project)[last["id"]]["predictions"] if shown["result"]] == [
        guess["result"]
    ]
    assert settings_of(project)["model_version"] != guess["model_version"]


def test_tasks_and_answers_that_come_and_go(quorum, audio_project, account):
    project = audio_project(4)
    truth, annotator = truth_of(project), account("careful-1")
    first, second, _, last = sorted(truth)
    quorum.connect(project.id)
    answers = {id: vote(annotator, id, truth[id]) for id in (first, second, last)}
    quorum.wait_until_caught_up(project.id)

    other = next(label for label in project.clips.labels if label != truth[first])
    edit = {"result": [{**answers[first]["result"][0], "value": {"choices": [other]}}]}
    annotator.session.patch(f"/api/annotations/{answers[first]['id']}/", json=edit).raise_for_status()
    annotator.session.delete(f"/api/annotations/{answers[second]['id']}/").raise_for_status()
    # On SQLite the import is given the id that was just deleted.
    project.admin.delete(f"/api/tasks/{last}/")
    broken = project.admin.post(
        f"/api/projects/{project.id}/import", [{"audio": "file:///clip.wav"}], return_task_ids="true"
    )
    status = quorum.wait_until_caught_up(project.id)

    assert broken["task_ids"] == [last]
    assert {id: labels for id, labels in project.final_labels().items() if labels} == {first: [other]}
    assert set(written_order(project)) == open_ids(project) == truth.keys() - {first}
    assert (status["tasks"], status["votes"], status["features"]["done"]) == (4, 1, 3)
    assert [clip["task"] for clip in status["features"]["unreadable"]] == [last]
    assert "they still go to people" in status["faults"][0]


def test_two_answers_by_one_person_leave_room_for_a_colleague(quorum, audio_project, simulated_team):
    """Older servers close a task by its annotations, and newer ones by its authors."""
    project = audio_project(2)
    team, truth = simulated_team(project, ["careful"] * 2), truth_of(project)
    twice, other = sorted(truth)
    vote(team.accounts[1], other, truth[other])
    quorum.connect(project.id, ["features=none", "min_votes=2", "max_votes=2"])
    quorum.wait_until_caught_up(project.id)
    for _ in range(2):
        vote(team.accounts[0], twice, truth[twice])
        quorum.wait_until_caught_up(project.id)
    assert [answer.task for answer in quorum.finish(team, only=[1])] == [twice]
    assert open_ids(project) == set()
    assert_one_final_label_each(project, finished_before=[other])


def test_a_lock_that_was_walked_away_from_holds_nothing_up(quorum, audio_project, simulated_team):
    project = audio_project(4)
    team = simulated_team(project, ["careful"] * 2)
    quorum.connect(project.id, ["features=none"])
    abandoned = team.next_task(0)["id"]
    quorum.finish(team, only=[1])
    wait_for(lambda: quorum.finish(team, only=[1]) or not open_ids(project), "the locked task to be served")
    assert abandoned in {answer.task for answer in team.answers}
    assert_one_final_label_each(project)


def test_many_labels_go_in_bulk_and_are_recognised_after_losing_the_store(quorum, audio_project, account):
    project = audio_project(16)
    truth = truth_of(project)
    quorum.connect(project.id, ["features=none", "agreement=0.5"])
    quorum.wait_until_caught_up(project.id)
    quorum.kill()
    for id, label in truth.items():
        vote(account("careful-1"), id, label)
    quorum.start()
    quorum.wait_until_caught_up(project.id)
    assert project.final_labels() == {id: [label] for id, label in truth.items()}
    finals = finals_of(project)
    assert {final["updated_by"] for [final] in finals.values()} == {None}

    quorum.kill()
    shutil.rmtree(Path(quorum.environment["QUORUM_DATA_DIR"]))
    quorum.start()
    wait_for(
        lambda: f"Project {project.id} is connected" in quorum.log.read_text().rpartition("listens")[2], "enrolment"
    )
    assert quorum.wait_until_caught_up(project.id)["votes"] == 16
    assert finals_of(project) == finals

    vote(account("careful-2"), min(truth), truth[min(truth)])
    quorum.connect(project.id, ["min_votes=2", "review_existing=true"])
    wait_for(lambda: len(open_ids(project)) == 15, "the tasks with one vote to reopen")
    quorum.wait_until_caught_up(project.id)
    assert_one_final_label_each(project)
    assert sum(len(task["annotations"]) for task in tasks_of(project).values()) == 17 + 1


def test_without_the_weights_the_loop_goes_on(label_studio, audio_project, account, tmp_path):
    project = audio_project(2)
    with Quorum(
        label_studio, tmp_path, QUORUM_CACHE_DIR=str(tmp_path), HF_HOME=str(tmp_path), HF_HUB_OFFLINE="1"
    ) as quorum:
        quorum.connect(project.id)
        for id, label in truth_of(project).items():
            vote(account("careful-1"), id, label)
        [fault] = quorum.wait_until_caught_up(project.id)["faults"]
    assert "runs without the model" in fault
    assert "QUORUM_WHISPER_WEIGHTS" in fault
    assert open_ids(project) == set()
    assert_one_final_label_each(project)
