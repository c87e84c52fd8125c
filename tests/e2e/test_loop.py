"""The main job, on a real Label Studio with simulated annotators."""

import csv
import threading
from collections import Counter, defaultdict
from statistics import mean

from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    assert_served_in_order,
    assert_untouched,
    finals_of,
    open_ids,
    own_tasks,
    settings_of,
    source_of,
    submitted,
    truth_of,
    written_order,
)
from tests.harness import set_extra_params, wait_for

RANDOM_CLICKER = 4


def test_five_annotators_at_once(quorum, audio_project, simulated_team, tmp_path):
    project = audio_project(90)
    team = simulated_team(project)
    quorum.connect(project.id)
    status = quorum.wait_until_caught_up(project.id)
    assert status["features"]["done"] == 90

    first_order = written_order(project)
    assert first_order != sorted(first_order)
    assert_served_in_order(project, team, range(5))
    quorum.finish(team, limit=50)
    quorum.wait_until_caught_up(project.id)
    later_order = written_order(project)
    assert [id for id in first_order if id in later_order] != [id for id in later_order if id in first_order]
    assert_served_in_order(project, team, range(5), stray_locks=3)

    quorum.finish(team)
    quorum.wait_until_checks_are_removed(project)
    status = quorum.wait_until_caught_up(project.id)
    assert (status["open"], status["faults"], open_ids(project)) == (0, [], set())
    assert_blank_forms(team)
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))
    assert settings_of(project)["skipped_annotations_number"] == 0

    tasks, finals = own_tasks(project), project.final_labels()
    votes = defaultdict(list)
    for answer in team.answers:
        if answer.task in tasks:
            votes[answer.task].append(answer)
    disputed = [len(answers) for answers in votes.values() if len({answer.label for answer in answers}) > 1]
    easy = [len(answers) for answers in votes.values() if len({answer.label for answer in answers}) == 1]
    assert mean(disputed) > mean(easy) + 0.5
    assert status["votes"] == len(team.answers) < 5 * 90
    assert status["votes_by_purpose"]["repeat"] + status["votes_by_purpose"]["control"] >= 4
    truth = truth_of(project)
    assert mean(finals[id] == [truth[id]] for id in tasks) > 0.8

    lowest = min(status["annotators"], key=lambda annotator: annotator["trust"])
    assert lowest["email"] == team.accounts[RANDOM_CLICKER].email
    for id, [final] in finals_of(project).items():
        if source_of(final) == "agreed":
            assert {answer.annotator for answer in votes[id] if [answer.label] == finals[id]} - {RANDOM_CLICKER}

    quorum.run("export", project.id, "--out", tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {int(row["task"]): [row["label"]] for row in rows} == finals
    assert Counter(row["source"] for row in rows) == +Counter(status["sources"])
    assert team.accounts[RANDOM_CLICKER].email in quorum.run("status", project.id)

    set_extra_params(project, agreement=0.999)
    reopened = wait_for(lambda: quorum.wait_until_caught_up(project.id)["open"], "tasks to reopen")
    assert len(open_ids(project)) == reopened
    assert_one_final_label_each(project)
    assert quorum.finish(team, limit=5)
    set_extra_params(project, agreement=0.5)
    wait_for(lambda: len(open_ids(project)) < reopened / 4, "tasks to close")
    quorum.wait_until_caught_up(project.id)
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))


def test_a_team_of_one_gets_its_labels_after_one_vote(quorum, audio_project, simulated_team):
    project = audio_project(14)
    team = simulated_team(project, kinds=["careful"])
    quorum.connect(project.id)
    quorum.wait_until_caught_up(project.id)
    assert_served_in_order(project, team, [0])
    quorum.finish(team)

    tasks = own_tasks(project)
    assert Counter(answer.task for answer in team.answers if answer.task in tasks) == dict.fromkeys(tasks, 1)
    assert open_ids(project) == set()
    assert_blank_forms(team)
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))


def test_the_loop_goes_on_after_the_backend_is_killed(quorum, audio_project, simulated_team):
    project = audio_project(40)
    team = simulated_team(project)
    quorum.connect(project.id)
    quorum.wait_until_caught_up(project.id)

    for answers_before_the_kill in (8, 13):
        kill_at = len(team.answers) + answers_before_the_kill
        working = threading.Thread(target=team.work, kwargs={"limit": answers_before_the_kill + 4})
        working.start()
        wait_for(lambda kill_at=kill_at: len(team.answers) >= kill_at, "answers")
        quorum.kill()
        working.join()
        quorum.start()
        quorum.wait_until_caught_up(project.id)
        assert_one_final_label_each(project)
    assert_served_in_order(project, team, range(2), stray_locks=3)
    quorum.finish(team)

    quorum.wait_until_checks_are_removed(project)
    assert quorum.wait_until_caught_up(project.id)["votes"] == len(team.answers)
    assert open_ids(project) == set()
    assert_blank_forms(team)
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))
    versions = project.admin.get(f"/api/projects/{project.id}/model-versions/")
    assert list(versions) == [settings_of(project)["model_version"]]
