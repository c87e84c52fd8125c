"""Ratings and numbers in a live project."""

import csv

import pytest

from tests.e2e.observing import assert_one_final_label_each, assert_untouched, finals_of, open_ids, own_tasks, source_of

TAGS = {
    "rating": '<Rating name="label" toName="audio" maxRating="7"/>',
    "number": '<Number name="label" toName="audio" min="-10" max="10" step="0.5"/>',
}


def ask_for(project, type):
    config = f'<View><Audio name="audio" value="$audio"/>{TAGS[type]}</View>'
    project.admin.patch(f"/api/projects/{project.id}/", {"label_config": config})


def give(account, task, type, number):
    result = [{"from_name": "label", "to_name": "audio", "type": type, "value": {type: number}}]
    return account.session.post(f"/api/tasks/{task}/annotations/", json={"result": result}).raise_for_status().json()


def test_a_rating_project(quorum, audio_project, simulated_team, tmp_path):
    project = audio_project(24)
    ask_for(project, "rating")
    team = simulated_team(project, ["careful"] * 4)
    stars = {id: 1 + int(project.clips.truth[project.clip_of(task)]) for id, task in own_tasks(project).items()}
    quorum.connect(project.id, ["check_rate=0"])
    quorum.wait_until_caught_up(project.id)

    # Two simulated annotators are exact, one is a star too kind, and one is three stars off either way.
    manners = [lambda true: true, lambda true: true, lambda true: true + 1, lambda true: true + (3 if true < 4 else -3)]
    answers = []
    while True:
        before = len(answers)
        for annotator, manner in 3 * list(enumerate(manners)):
            if task := team.next_task(annotator):
                answers.append(give(team.accounts[annotator], task["id"], "rating", manner(stars[task["id"]])))
        status = quorum.wait_until_caught_up(project.id)
        if len(answers) == before and not status["open"]:
            break

    finals = {id: final["result"][0]["value"]["rating"] for id, [final] in finals_of(project).items()}
    assert all(type(rating) is int and abs(rating - stars[id]) <= 1 for id, rating in finals.items())
    assert len(answers) < 4 * 24
    assert min(status["annotators"], key=lambda person: person["trust"])["email"] == team.accounts[3].email
    assert_one_final_label_each(project)
    assert_untouched(project, answers)
    quorum.run("export", project.id, "--out", tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        assert {int(row["task"]): int(row["label"]) for row in csv.DictReader(file)} == finals


def test_numbers_close_within_the_tolerance(quorum, audio_project, account):
    project = audio_project(26)
    ask_for(project, "number")
    *close, split = sorted(own_tasks(project))
    quorum.connect(project.id, ["tolerance=3", "features=none", "check_rate=0"])
    first, second, third = (account(f"careful-{number}") for number in (1, 2, 3))
    for number, task in enumerate(close):
        for person, off in ((first, -0.5), (second, 0.5), (third, 0))[: 3 if number < 2 else 2]:
            give(person, task, "number", number / 2 - 6 + off)
    give(first, split, "number", -5)
    give(second, split, "number", 6)
    quorum.wait_until_caught_up(project.id)

    assert open_ids(project) == {split}
    for number, task in enumerate(close):
        [final] = finals_of(project)[task]
        assert source_of(final) == "agreed"
        assert final["result"][0]["value"]["number"] == pytest.approx(number / 2 - 6, abs=0.5)
