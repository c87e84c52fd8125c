"""The papers' methods on a real Label Studio, with simulated annotators."""

import json
from collections import Counter, defaultdict

from label_studio_quorum.datasets.export import read_export
from label_studio_quorum.demo.project import label_in
from label_studio_quorum.label_studio.client import parsed
from tests.e2e.observing import (
    assert_blank_forms,
    assert_one_final_label_each,
    assert_untouched,
    finals_of,
    open_ids,
    own_tasks,
    source_of,
    submitted,
)
from tests.harness import wait_for


def test_tdal_asks_in_rounds_until_the_agreement_level_is_reached(quorum, audio_project, simulated_team, tmp_path):
    project = audio_project(12)
    team = simulated_team(project, ["careful"] * 3)
    quorum.connect(project.id, ["method=tdal", "agreement_level=1.5", "start_size=8", "round_size=4"])
    status = quorum.wait_until_caught_up(project.id)
    start = open_ids(project)
    assert (len(start), status["parked"], status["features"]["done"]) == (8, 4, 12)

    quorum.finish(team)
    quorum.wait_until_checks_are_removed(project)
    status = quorum.wait_until_caught_up(project.id)
    assert (status["sources"]["guess"], status["faults"], open_ids(project)) == (0, [], set())
    assert_blank_forms(team)
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))

    tasks, votes = own_tasks(project), defaultdict(list)
    for answer in team.answers:
        if answer.task in tasks:
            votes[answer.task].append(answer.label)
    assert set(list(votes)[:8]) == start
    for id, [final] in finals_of(project).items():
        # No one vote weighs 1.5, and a task with no two alike runs out of people.
        backing = votes[id].count(label_in(final["result"]))
        assert backing >= 2 if source_of(final) == "agreed" else len(votes[id]) == 3
    assert sum(map(len, votes.values())) < 3 * 12

    (export := tmp_path / "export.json").write_text(json.dumps(project.tasks()))
    folder = read_export(export)
    recorded = zip(folder.votes.task, folder.votes.label, strict=True)
    assert Counter((int(folder.tasks[task]), folder.votes.labels[label]) for task, label in recorded) == Counter(
        (id, label) for id, labels in votes.items() for label in labels
    )


def test_a_stream_is_routed_three_ways_and_detach_releases_what_was_set_aside(quorum, audio_project, simulated_team):
    project = audio_project(22)
    team = simulated_team(project, ["careful"])
    later = sorted(own_tasks(project).items())[10:]
    for id, _ in later:
        parsed(project.admin.http.delete(f"/api/tasks/{id}/"))

    def arrive(tasks):
        project.admin.post(f"/api/projects/{project.id}/import", [{"data": task["data"]} for _, task in tasks])

    sizes = ["start_size=10", "round_size=3", "self_train_size=2", "buffer_size=12"]
    quorum.connect(project.id, ["method=ssal", "scenario=stream", *sizes])
    quorum.wait_until_caught_up(project.id)
    quorum.finish(team)
    assert len(team.answers) == 10

    arrive(later[:7])
    wait_for(lambda: quorum.wait_until_caught_up(project.id)["parked"] == 7, "the new tasks to wait in the buffer")
    assert open_ids(project) == set()
    arrive(later[7:])
    wait_for(lambda: quorum.wait_until_caught_up(project.id)["open"] == 3, "the full buffer to be routed")
    quorum.finish(team)

    finals = finals_of(project)
    sources = Counter(source_of(final) for found in finals.values() for final in found)
    assert (sources, len(team.answers)) == ({"agreed": 13, "self_trained": 2}, 13)
    aside = {id for id, found in finals.items() if not found}
    assert (len(aside), open_ids(project)) == (7, set())

    quorum.run("detach", project.id)
    assert open_ids(project) == aside
    assert team.next_task(0)["id"] in aside
    assert_one_final_label_each(project)
    assert_untouched(project, submitted(team))
