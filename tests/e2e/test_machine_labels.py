"""The model labels the easy rest of a live project, once a blind audit allows it."""

from label_studio_quorum.demo.project import label_in
from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    finals_of,
    open_ids,
    source_of,
    truth_of,
)
from tests.harness import wait_for


def test_machine_labels_are_earned_written_and_taken_back(quorum, audio_project, simulated_team):
    project = audio_project(300)
    team, truth = simulated_team(project, ["careful"] * 4, pace=0.5), truth_of(project)
    # A team that never errs keeps the audit short, whoever happens to get which clip.
    team.crowd.answer = lambda annotator, clip, *_: project.clips.truth[clip]
    quorum.connect(project.id, ["auto_label_error=0.3", "check_rate=0"])
    quorum.wait_until_caught_up(project.id)
    quorum.finish(team)

    status = quorum.wait_until_caught_up(project.id)
    assert status["votes_by_purpose"]["audit"] > 0
    assert status["audit"]["bound"] <= 0.3
    machine = {
        id: label_in(final["result"]) for id, [final] in finals_of(project).items() if source_of(final) == "machine"
    }
    assert len(machine) == status["sources"]["machine"] > 50
    assert not machine.keys() & {answer.task for answer in team.answers}
    assert sum(label != truth[id] for id, label in machine.items()) <= 0.3 * len(machine)
    assert_blank_forms(team)
    assert_one_final_label_each(project)

    quorum.connect(project.id, ["auto_label=false"])
    wait_for(lambda: open_ids(project) >= machine.keys(), "the machine labels to be taken back")
    quorum.wait_until_caught_up(project.id)
    assert_one_final_label_each(project)
