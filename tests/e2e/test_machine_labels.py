"""The model labels the easy rest of a live project, once a blind audit allows it."""

from label_studio_quorum.demo import sounds
from label_studio_quorum.demo.project import label_in
from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    assert_untouched,
    finals_of,
    open_ids,
    source_of,
    submitted,
    truth_of,
)
from tests.harness import wait_for


def machine_labels(project):
    finals = ((id, final) for id, finals in finals_of(project).items() for final in finals)
    return {id: label_in(final["result"]) for id, final in finals if source_of(final) == "machine"}


def test_machine_labels_are_earned_written_taken_back_and_restored(quorum, audio_project, simulated_team, monkeypatch):
    # On noisy or mixed sounds the model errs, and an audit then fails by chance.
    monkeypatch.setattr(sounds, "MIXED_SHARE", 0)
    monkeypatch.setattr(sounds, "NOISE_DECIBELS", (-30, -20))
    project = audio_project(240)
    team, truth = simulated_team(project, ["careful"] * 4), truth_of(project)
    # A team that never errs keeps the audit short, whoever happens to get which clip.
    team.crowd.answer = lambda annotator, clip, *_: project.clips.truth[clip]
    quorum.connect(project.id, ["auto_label_error=0.3", "check_rate=0"])
    # In bouts, since on a busy machine a simulated team would label the project before Quorum can.
    while (status := quorum.wait_until_caught_up(project.id))["open"]:
        assert quorum.finish(team, limit=20)

    assert status["votes_by_purpose"]["audit"] > 0
    assert status["audit"]["bound"] <= 0.3
    machine = machine_labels(project)
    assert len(machine) == status["sources"]["machine"] > 50
    assert not machine.keys() & {answer.task for answer in team.answers}
    assert sum(label != truth[id] for id, label in machine.items()) <= 0.3 * len(machine)
    assert_blank_forms(team)
    assert_one_final_label_each(project)

    quorum.connect(project.id, ["auto_label=false"])
    wait_for(lambda: open_ids(project) >= machine.keys(), "the machine labels to be taken back")
    assert quorum.wait_until_caught_up(project.id)["sources"]["machine"] == 0
    assert open_ids(project) == machine.keys()
    assert machine_labels(project) == {}
    assert_one_final_label_each(project)
    assert team.next_task(0)["id"] in machine

    # The audit still stands, so the same labels return for no further vote.
    quorum.connect(project.id, ["auto_label=true"])
    wait_for(lambda: not open_ids(project), "the machine labels to come back")
    assert quorum.wait_until_caught_up(project.id)["votes"] == status["votes"]
    assert machine_labels(project) == machine
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))
