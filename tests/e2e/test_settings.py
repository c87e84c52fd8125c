"""Each setting, as it acts on a live project."""

import pytest

from label_studio_quorum.demo.project import label_in, result_of
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.client import LabelStudioError
from tests.e2e.observing import (
    assert_one_final_label_each,
    finals_of,
    open_ids,
    settings_of,
    source_of,
    tasks_of,
    truth_of,
    vote,
    written_order,
)
from tests.harness import RELEASE, set_extra_params, wait_for


def test_a_refusal_gives_its_reason_and_keeps_the_old_settings(quorum, audio_project):
    project = audio_project(3)
    quorum.connect(project.id, ["max_votes=3"])
    for bad, reason in [
        ({"agreement": 90}, "agreement is 90; write it as a share between 0.5 and 0.999"),
        ({"agrement": 0.9}, "did you mean .*agreement"),
        ({"decoy_labels": ["Whale"]}, "Whale.* is not a choice"),
        ({"features": "/etc/passwd"}, "whisper-tiny"),
    ]:
        with pytest.raises(LabelStudioError, match=reason):
            set_extra_params(project, **bad)
    assert quorum.wait_until_caught_up(project.id)["settings"] == {"max_votes": 3}


def test_a_label_config_that_cannot_be_served_is_refused(quorum, label_studio):
    config = '<View><Audio name="a" value="$audio"/><TextArea name="words" toName="a"/></View>'
    project = label_studio.admin.post("/api/projects/", {"title": "Transcripts", "label_config": config})
    with pytest.raises(QuorumError, match="has only TextArea 'words'; Quorum needs a Choices"):
        quorum.connect(project["id"])
    assert label_studio.admin.get("/api/ml/", project=project["id"]) == []


def test_a_spent_budget_parks_the_rest_and_a_larger_one_releases_it(quorum, audio_project, simulated_team):
    project = audio_project(24)
    team = simulated_team(project, ["careful"] * 2, pace=0.3)
    quorum.connect(project.id, ["budget=6", "features=none"])
    quorum.wait_until_caught_up(project.id)
    for _ in range(6):
        quorum.finish(team, limit=1, only=[len(team.answers) % 2])
    status = quorum.wait_until_caught_up(project.id)
    assert (status["votes"], status["open"], open_ids(project)) == (6, 0, set())
    assert status["parked"] == status["sources"]["guess"] >= 18
    assert team.next_task(0) is None

    quorum.connect(project.id, ["budget=100"])
    wait_for(lambda: len(open_ids(project)) >= 18, "the parked tasks to be released")
    quorum.connect(project.id, ["budget=6"])
    wait_for(lambda: not open_ids(project), "them to be parked again")
    quorum.run("detach", project.id)
    assert open_ids(project) == {id for id, task in tasks_of(project).items() if not task["annotations"]}


def test_an_expert_is_final_and_may_edit_a_final_label(quorum, audio_project, account):
    project = audio_project(4)
    expert, annotator, editor = account("expert"), account("careful-1"), account("careful-2")
    (first, second, third, _), (one, other, *_) = sorted(truth_of(project)), project.clips.labels
    quorum.connect(project.id, ["experts=Expert@example.com", "features=none", "max_votes=1"])
    vote(expert, first, one)
    vote(annotator, second, one)
    vote(annotator, third, one)
    quorum.wait_until_caught_up(project.id)
    finals = finals_of(project)
    assert source_of(finals[first][0]) == "expert"

    for person, task in ((expert, second), (editor, third)):
        edit = {"result": [{**finals[task][0]["result"][0], "value": {"choices": [other]}}]}
        person.session.patch(f"/api/annotations/{finals[task][0]['id']}/", json=edit).raise_for_status()
    assert quorum.wait_until_caught_up(project.id)["votes"] == 5
    tasks = tasks_of(project)
    for person, task in ((expert, second), (editor, third)):
        [kept] = [annotation for annotation in tasks[task]["annotations"] if annotation["id"] == finals[task][0]["id"]]
        assert (kept["completed_by"], label_in(kept["result"])) == (person.id, other)
    [final] = finals_of(project)[second]
    assert (source_of(final), label_in(final["result"])) == ("expert", other)
    assert_one_final_label_each(project)


def test_shown_predictions_are_the_teams_own_and_outlive_an_open_form(quorum, audio_project, simulated_team):
    project = audio_project(30)
    team, label = simulated_team(project, ["careful"] * 3), project.clips.labels[1]
    rows = [
        {"task": id, "model_version": "theirs", "score": 0.5, "result": result_of(label)} for id in truth_of(project)
    ]
    project.admin.post(f"/api/projects/{project.id}/import/predictions", rows)
    quorum.connect(project.id, ["show_predictions=true", "check_rate=0"])
    quorum.wait_until_caught_up(project.id)

    left_open = team.next_task(0)
    [shown] = left_open["predictions"]
    assert label_in(shown["result"]) == label
    quorum.finish(team, limit=14, only=[1, 2])
    wait_for(lambda: settings_of(project)["model_version"] != shown["model_version"], "a new order")
    quorum.wait_until_caught_up(project.id)
    assert team.answer(0, left_open)
    assert project.admin.get(f"/api/projects/{project.id}/model-versions/")["theirs"] == 30


def test_settings_that_someone_changes_are_put_right(quorum, audio_project):
    project = audio_project(6)
    quorum.connect(project.id, ["features=none"])
    quorum.wait_until_caught_up(project.id)
    # The first is what saving the Annotation page sends, and it clears the version.
    for change in ({"show_collab_predictions": False}, {"maximum_annotations": 3, "sampling": "Uniform sampling"}):
        project.admin.patch(f"/api/projects/{project.id}/", change)
        wait_for(
            lambda: len(written_order(project)) == 6 and settings_of(project)["maximum_annotations"] == 1, "repair"
        )
    assert settings_of(project)["sampling"] == "Uncertainty sampling"
    gold_first = "annotator_evaluation_enabled" if RELEASE >= (1, 23) else "show_ground_truth_first"
    project.admin.patch(f"/api/projects/{project.id}/", {gold_first: True})
    wait_for(lambda: not settings_of(project)[gold_first], "ground truth to lose its place in the queue")


@pytest.mark.parametrize("can_delete", [False, True])
def test_a_target_storage_gets_final_labels_and_keeps_no_check(
    quorum, audio_project, simulated_team, account, label_studio, can_delete
):
    project = audio_project(12)
    team = simulated_team(project, ["careful"] * 2, pace=0.7)
    folder = label_studio.local_files / f"target-{project.id}"
    folder.mkdir()
    storage = {"project": project.id, "title": "Archive", "path": str(folder), "can_delete_objects": can_delete}
    project.admin.post("/api/storages/export/localfiles", storage)
    quorum.connect(project.id, ["check_rate=0.5", "features=none", "experts=expert@example.com", "max_votes=1"])
    for id, label in sorted(truth_of(project).items())[:3]:
        vote(account("expert"), id, label)
    quorum.finish(team)
    quorum.wait_until_checks_are_removed(project)

    status = quorum.wait_until_caught_up(project.id)
    checks = status["votes_by_purpose"]["repeat"] + status["votes_by_purpose"]["control"]
    # Older servers never delete a local file, so they must get no checks.
    deletes = can_delete and RELEASE >= (1, 23)
    assert (checks > 0) == deletes
    assert ("'Archive' would keep their copies" in " ".join(status["faults"])) != deletes
    stored = {int(file.stem) for file in folder.iterdir()}
    assert stored >= {final["id"] for [final] in finals_of(project).values()}
    assert not any("quorum_check" in file.read_text() for file in folder.iterdir())
