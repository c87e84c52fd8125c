"""Connecting surprises nobody, and detaching hands the project back."""

from label_studio_quorum.demo.project import is_check, result_of
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS
from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    assert_served_in_order,
    assert_untouched,
    finals_of,
    open_ids,
    own_tasks,
    settings_of,
    submitted,
    tasks_of,
    truth_of,
    vote,
)
from tests.harness import RELEASE, set_extra_params, wait_for

THREE = ["careful"] * 3


def team_settings(project):
    settings = settings_of(project)
    lacking = () if RELEASE >= (1, 23) else ("annotator_evaluation_enabled",)
    return {key: settings[key] for key in ("model_version", *QUEUE_SETTINGS) if key not in lacking}


def prelabel(project, ids, label):
    rows = [{"task": id, "model_version": "theirs", "score": 0.5, "result": result_of(label)} for id in ids]
    project.admin.post(f"/api/projects/{project.id}/import/predictions", rows)
    project.admin.patch(f"/api/projects/{project.id}/", {"model_version": "theirs"})


def test_a_half_labelled_project_is_served_and_handed_back(quorum, audio_project, simulated_team):
    project = audio_project(36, maximum_annotations=3, skip_queue="REQUEUE_FOR_ME")
    team, truth = simulated_team(project, THREE), truth_of(project)
    ids = sorted(truth)
    finished, twice, once = ids[:10], ids[10:14], ids[14:18]
    earlier = [
        vote(account, id, truth[id])
        for group, people in ((finished, 3), (twice, 2), (once, 1))
        for id in group
        for account in team.accounts[:people]
    ]
    project.admin.patch(f"/api/tasks/{ids[20]}/", {"meta": {"batch": "7"}})
    prelabel(project, ids, project.clips.labels[0])
    before, tasks_before = team_settings(project), tasks_of(project)

    quorum.connect(project.id)
    status = quorum.wait_until_caught_up(project.id)
    assert status["votes"] == len(earlier)
    assert open_ids(project) == set(ids[10:])
    assert_one_final_label_each(project, finished)

    assert_served_in_order(project, team, range(3))
    quorum.finish(team, limit=14)
    quorum.wait_until_caught_up(project.id)
    assert_blank_forms(team)
    assert_one_final_label_each(project, finished)
    still_open, finals = open_ids(project), finals_of(project)
    assert still_open
    assert any(finals.values())
    assert not {answer.task for answer in team.answers} & set(finished)

    quorum.run("detach", project.id)
    assert team_settings(project) == before
    assert (
        project.admin.get("/api/ml/", project=project.id)
        == project.admin.get("/api/webhooks/", project=project.id)
        == []
    )
    assert project.admin.get(f"/api/projects/{project.id}/model-versions/") == {"theirs": 36}
    tasks = tasks_of(project)
    assert {id: (task["data"], task["meta"]) for id, task in tasks.items()} == {
        id: (task["data"], task["meta"]) for id, task in tasks_before.items()
    }
    assert finals_of(project) == finals
    assert open_ids(project) == {id for id in still_open if len(tasks[id]["annotations"]) < 3}
    assert {tasks[id]["overlap"] for id in (*still_open, *finished)} == {3}
    assert_untouched(project, earlier + submitted(team))
    assert quorum.status(project.id)["stage"] == "detached"

    afterwards = team.work()
    assert all(answer.predictions[0]["model_version"] == "theirs" for answer in afterwards)
    assert open_ids(project) == set()
    assert {len(own_tasks(project)[id]["annotations"]) for id in still_open} == {3}
    assert finals_of(project) == finals
    quorum.run("detach", project.id)


def test_removing_the_model_hands_back_and_it_can_be_added_again(quorum, audio_project, simulated_team):
    project = audio_project(12, maximum_annotations=2)
    team, before = simulated_team(project, THREE), team_settings(project)
    quorum.connect(project.id, ["features=none", "agreement=0.5"])
    quorum.finish(team, limit=6)
    quorum.wait_until_caught_up(project.id)
    finals = finals_of(project)
    assert any(finals.values())

    [backend] = project.admin.get("/api/ml/", project=project.id)
    project.admin.delete(f"/api/ml/{backend['id']}")
    wait_for(lambda: quorum.status(project.id)["stage"] == "detached", "the hand-back")
    assert team_settings(project) == before
    assert not any(map(is_check, project.tasks()))

    closed = own_tasks(project).keys() - open_ids(project)
    quorum.connect(project.id, ["features=none", "agreement=0.99"])
    quorum.finish(team, limit=3)
    # The same server under another name is an edit, not a second backend.
    quorum.run("connect", project.id, "--url", quorum.url.replace("127.0.0.1", "localhost"), "--set=max_votes=1")
    assert len(project.admin.get("/api/ml/", project=project.id)) == 1
    quorum.finish(team)
    assert open_ids(project) == set()
    assert all(finals_of(project)[id] == finals[id] for id in closed)
    assert_untouched(project, submitted(team))


def test_a_label_config_that_can_no_longer_be_served_puts_the_teams_rule_back(quorum, audio_project, account):
    project = audio_project(3, maximum_annotations=2)
    config, before = settings_of(project)["label_config"], team_settings(project)
    quorum.connect(project.id, ["features=none"])
    quorum.wait_until_caught_up(project.id)
    for_each_region = config.replace("<Choices", '<Choices perRegion="true"')
    project.admin.patch(f"/api/projects/{project.id}/", {"label_config": for_each_region})
    [fault] = wait_for(lambda: quorum.status(project.id)["faults"], "the fault")
    assert "runs on its own settings for now, because the label config has only Choices" in fault
    assert team_settings(project) == before
    vote(account("careful-1"), *min(truth_of(project).items()))
    assert len(open_ids(project)) == 3

    project.admin.patch(f"/api/projects/{project.id}/", {"label_config": config})
    assert quorum.wait_until_caught_up(project.id)["faults"] == []
    assert settings_of(project)["maximum_annotations"] == 1
    assert len(open_ids(project)) == 3


def test_a_dry_run_writes_nothing_until_it_is_turned_off(quorum, audio_project, simulated_team):
    project = audio_project(8, maximum_annotations=2)
    team, before = simulated_team(project, THREE), team_settings(project)
    quorum.connect(project.id, ["dry_run=true", "features=none", "agreement=0.5"])
    team.work(limit=5, only=[0, 1])
    tasks = tasks_of(project)

    status = quorum.wait_until_caught_up(project.id)
    assert status["votes"] == 5
    assert status["open"] < 8
    assert tasks_of(project) == tasks
    # Label Studio itself makes a new model's title the version.
    assert team_settings(project) == before | {"model_version": "Quorum"}

    set_extra_params(project, features="none")
    wait_for(lambda: quorum.status(project.id)["stage"] == "running", "the take-over")
    quorum.wait_until_caught_up(project.id)
    finished = {id for id, task in tasks.items() if task["is_labeled"]}
    assert finished
    assert open_ids(project) == tasks.keys() - finished
    assert_one_final_label_each(project, finished)


def test_review_existing_reopens_only_doubtful_tasks(quorum, audio_project, simulated_team):
    project = audio_project(10, maximum_annotations=2)
    team, truth = simulated_team(project, THREE), truth_of(project)
    disputed = min(truth)
    other = next(label for label in project.clips.labels if label != truth[disputed])
    for id, label in truth.items():
        vote(team.accounts[0], id, label)
        vote(team.accounts[1], id, other if id == disputed else label)
    # The two who disagree cannot settle it, so a third person has to have turned up.
    vote(team.accounts[2], max(truth), truth[max(truth)])
    quorum.connect(project.id, ["features=none", "agreement=0.75", "review_existing=true"])
    wait_for(lambda: open_ids(project) == {disputed}, "the disputed task to reopen")
    vote(team.accounts[2], disputed, truth[disputed])
    quorum.wait_until_caught_up(project.id)
    assert {id: labels for id, labels in project.final_labels().items() if labels} == {disputed: [truth[disputed]]}
