"""Quorum's database is lost, and a new one or a backup carries on from what Label Studio holds."""

from label_studio_quorum.demo import sounds
from label_studio_quorum.demo.project import result_of
from label_studio_quorum.jobs.recovery import Note, note_in_force
from label_studio_quorum.label_studio.notes import write_note
from label_studio_quorum.label_studio.project import Backend, Project
from tests.e2e.observing import (
    assert_one_final_label_each,
    finals_of,
    open_ids,
    own_tasks,
    source_of,
    tasks_of,
    truth_of,
    vote,
)
from tests.harness import wait_for


def labels_of(project):
    return {
        id: [(one["id"], one["updated_at"], one["result"]) for one in finals]
        for id, finals in finals_of(project).items()
    }


def test_the_projects_past_and_its_checks_are_picked_up(quorum, audio_project, simulated_team, account):
    project = audio_project(16, maximum_annotations=2, skip_queue="REQUEUE_FOR_ME")
    remote, team, truth = (
        Project(project.admin, project.id),
        simulated_team(project, ["careful"] * 2),
        truth_of(project),
    )
    finished, known, *_ = sorted(truth)
    for person in team.accounts:
        vote(person, finished, truth[finished])
    before = remote.details().settings
    quorum.connect(project.id, features="none", min_votes=2, check_rate=0.5, experts=["expert@example.com"])
    vote(account("expert"), known, truth[known])
    while (on_screen := team.next_task(0))["id"] in truth:
        team.answer(0, on_screen)
        quorum.wait_until_caught_up(project.id)

    quorum.kill()
    finals, versions = labels_of(project), remote.models().versions
    closed_too_soon = next(id for id, task in own_tasks(project).items() if not task["annotations"])
    vote(team.accounts[1], closed_too_soon, truth[closed_too_soon])
    quorum.start_without_its_store(project.id)
    assert open_ids(project) == truth.keys() - {finished, known}
    assert labels_of(project) == finals
    wait_for(lambda: tasks_of(project)[on_screen["id"]]["is_labeled"], "the check to be withdrawn")
    assert team.answer(0, on_screen)
    # The new store may have made another by now.
    made_at = on_screen["created_at"]
    wait_for(lambda: all(task["created_at"] != made_at for task in tasks_of(project).values()), "the check to go")
    assert quorum.wait_until_caught_up(project.id)["votes_by_purpose"]["control"] == 1

    quorum.connect(project.id, budget=1)
    wait_for(lambda: not open_ids(project), "the tasks to be parked")
    quorum.kill()
    assert quorum.start_without_its_store(project.id)["parked"] == 14
    assert not open_ids(project), "the budget was spent already"
    assert not versions.keys() & remote.models().versions.keys()
    vote(account("expert"), closed_too_soon, truth[closed_too_soon])
    quorum.wait_until_caught_up(project.id)
    assert project.final_labels()[closed_too_soon] == [truth[closed_too_soon]]
    assert len({one["completed_by"] for labels in finals_of(project).values() for one in labels}) == 1

    quorum.run("detach", project.id)
    assert remote.details().settings == before
    assert open_ids(project) == truth.keys() - {finished, known, closed_too_soon}
    assert {task["overlap"] for task in tasks_of(project).values() if not task["is_labeled"]} == {2}
    assert (project.admin.get("/api/webhooks/", project=project.id), remote.models().versions) == ([], {})


def test_machine_labels_keep_their_audit(quorum, audio_project, account, monkeypatch):
    monkeypatch.setattr(sounds, "MIXED_SHARE", 0)
    monkeypatch.setattr(sounds, "NOISE_DECIBELS", (-30, -20))
    project, people = audio_project(6), [account("careful-1"), account("careful-2")]
    clips = [
        (task["data"], label)
        for task, label in zip(tasks_of(project).values(), truth_of(project).values(), strict=True)
    ]

    def labelled(label):
        return [{"completed_by": one.id, "result": result_of(label), "ground_truth": False} for one in people]

    rows = [{"data": data, "annotations": labelled(label)} for data, label in clips * 8]
    # On SQLite an import loses its annotations if it meets a write, which a starting Quorum causes in older projects.
    quorum.kill()
    assert project.admin.post(f"/api/projects/{project.id}/import", rows)["annotation_count"] == 2 * len(rows)
    quorum.start()
    quorum.connect(project.id, auto_label=False, check_rate=0, experts=["expert@example.com"])
    backup = quorum.backup()
    project.admin.post(f"/api/projects/{project.id}/import", [{"data": data} for data, _ in clips * 14])
    truth = truth_of(project)
    quorum.wait_until_caught_up(project.id)
    quorum.connect(project.id, auto_label=True, auto_label_error=0.5)
    while (status := quorum.wait_until_caught_up(project.id))["open"]:
        tasks = (task for task in own_tasks(project).values() if task["predictions"] and not task["is_labeled"])
        for task in sorted(tasks, key=lambda task: max(task["predictions"], key=lambda one: one["id"])["score"])[:8]:
            vote(account("expert"), task["id"], truth[task["id"]])
    finals = labels_of(project)
    machine = {id for id, labels in finals_of(project).items() if labels and source_of(labels[0]) == "machine"}
    assert len(machine) > 20

    quorum.restore(backup)
    quorum.start()
    assert quorum.wait_until_caught_up(project.id)["sources"]["machine"] == len(machine)
    assert labels_of(project) == finals

    quorum.kill()
    # With a task gone, the others would be numbered differently, and the audit would be of other draws.
    project.admin.delete(f"/api/tasks/{(gone := min(finals.keys() - machine))}/")
    del finals[gone]
    after = quorum.start_without_its_store(project.id)
    assert labels_of(project) == finals
    assert after["audit"]["audited"] >= status["audit"]["audited"] - 1
    assert (after["audit"]["errors"], after["sources"]["machine"]) == (0, len(machine))
    assert after["audit"]["bound"] <= 0.5

    quorum.connect(project.id, auto_label=False)
    wait_for(lambda: open_ids(project) == machine, "the machine labels to be taken back")
    assert_one_final_label_each(project, [id for id, labels in finals.items() if not labels])


def test_a_backup_does_not_undo_what_the_team_did_after_detaching(quorum, audio_project, account):
    project = audio_project(4, maximum_annotations=2)
    remote, truth = Project(project.admin, project.id), truth_of(project)
    quorum.connect(project.id, features="none")
    backup = quorum.backup()
    quorum.run("detach", project.id)
    remote.change({"maximum_annotations": 3, "sampling": "Uniform sampling"})
    theirs, (finished, begun, *_) = remote.details().settings, sorted(truth)
    for task, people in ((finished, 3), (begun, 2)):
        for person in range(people):
            vote(account(f"careful-{person + 1}"), task, project.clips.labels[person])

    def assert_untouched():
        assert (remote.details().settings, open_ids(project)) == (theirs, truth.keys() - {finished})
        assert not any(finals_of(project).values())

    quorum.restore(backup)
    quorum.start()
    wait_for(lambda: not quorum.store.enrolled(), "the project to be let go")
    assert_untouched()

    # Connected again, the team's settings and finished tasks are the later ones, with or without a server.
    for is_started in (True, False):
        quorum.connect(project.id, features="none", min_votes=4)
        quorum.restore(backup)
        if is_started:
            quorum.start()
            quorum.wait_until_caught_up(project.id)
        quorum.run("detach", project.id)
        assert_untouched()


def test_a_dry_run_tells_of_a_project_that_another_store_left_and_hands_it_back(quorum, audio_project, account):
    project = audio_project(4, maximum_annotations=3)
    remote, (answered, *_) = Project(project.admin, project.id), sorted(truth := truth_of(project))
    before = remote.details().settings
    quorum.connect(project.id, features="none", dry_run=True)
    backup = quorum.backup()
    # The backup then numbers the tasks otherwise than the note will.
    backup.execute("UPDATE tasks SET number = 9 - number").execute("UPDATE tasks SET number = number - 6")
    backup.commit()
    quorum.connect(project.id, dry_run=False)
    quorum.connect(project.id, dry_run=True)

    quorum.restore(backup)
    vote(account("careful-1"), answered, truth[answered])
    quorum.start()
    [fault] = quorum.wait_until_caught_up(project.id)["faults"]
    assert "tasks close after one answer" in fault
    quorum.run("detach", project.id)
    assert (remote.details().settings, open_ids(project)) == (before, truth.keys())


def test_a_note_that_is_damaged_or_out_of_date_is_not_followed(audio_project):
    project = audio_project(1, sampling="Uncertainty sampling")
    remote, backend = Project(project.admin, project.id), Backend(1, "http://127.0.0.1:9090", "Quorum", "", None)
    lists = {"id_steps": [1], "overlaps_before": [3], "finished_before": [False], "audits": {}, "drawn": []}
    note = Note(installation="0" * 8, url=backend.url, account=None, started=0, settings_before={}, newest=0, **lists)
    for damaged in (note.packed()[:-9], "?", note.model_copy(update={"finished_before": []}).packed()):
        write_note(remote, backend, damaged)
        assert note_in_force(remote, remote.details()) is None
    write_note(remote, backend, note.packed())
    assert note_in_force(remote, remote.details()) == note
    remote.change({"maximum_annotations": 2})
    assert note_in_force(remote, remote.details()) is None
