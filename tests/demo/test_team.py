"""The simulated team against Label Studio alone."""

from collections import Counter

from label_studio_quorum.demo.project import label_in


def test_five_at_once_give_every_task_its_votes(audio_project, simulated_team):
    project = audio_project(12, maximum_annotations=5)
    team = simulated_team(project)

    assert len(team.work(limit=17)) == 17
    assert sum(len(task["annotations"]) for task in project.tasks()) == 17
    assert len(team.work()) == 60 - 17

    stored = {
        (annotation["completed_by"], project.clip_of(task)): label_in(annotation["result"])
        for task in project.tasks()
        for annotation in task["annotations"]
    }
    assert stored == {
        (account.id, clip): project.clips.labels[team.crowd.answer(annotator, clip)]
        for annotator, account in enumerate(team.accounts)
        for clip in range(12)
    }


def test_a_copy_of_a_task_is_a_second_look_at_its_clip(audio_project, simulated_team):
    project = audio_project(1)
    [task] = project.tasks()
    project.admin.post(f"/api/projects/{project.id}/import", [{"data": task["data"]}] * 7)
    team = simulated_team(project, ["random"])

    labels = [answer.label for answer in team.work()]

    assert labels == [project.clips.labels[team.crowd.answer(0, 0, attempt)] for attempt in range(8)]
    assert len(set(labels)) > 1


def test_streams_restart_for_a_task_that_the_backend_reopens_late(audio_project, simulated_team):
    project = audio_project(2)
    team = simulated_team(project, ["careful", "careful"])
    reopened = project.tasks()[0]["id"]
    asked = []

    def caught_up(since):
        asked.append(since)
        if len(asked) == 2:
            project.admin.patch(f"/api/tasks/{reopened}/", {"overlap": 2, "is_labeled": False})
        return len(asked) >= 2

    votes = Counter(answer.task for answer in team.work(caught_up))

    assert votes[reopened] == 2
    assert team.next_task(0) is None


def test_a_task_that_is_deleted_while_open_is_noted(audio_project, simulated_team):
    project = audio_project(1)
    team = simulated_team(project, ["careful"])
    task = team.next_task(0)
    project.admin.delete(f"/api/tasks/{task['id']}/")

    assert team.answer(0, task) is None
    assert (team.answers, team.vanished) == ([], [task["id"]])
