"""Tasks' states, and suspected mislabels."""

from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.insight.display.render import percent
from label_studio_quorum.insight.display.rows import task_line
from label_studio_quorum.insight.moment import Opinion
from label_studio_quorum.insight.tasks import Suspicion
from tests.core.projects import clusters, project, unanimous, with_flag
from tests.insight.moments import decided, examined


def suspects(table):
    return {int(task): Suspicion(table.suspicion[task]).name for task in table.listed("suspected")}


def test_a_majority_of_careless_votes_from_before_connecting_is_suspect():
    rng = np.random.default_rng(0)
    careless = [(task, annotator, rng.integers(4)) for task in range(60) for annotator in (3, 4)]
    outvoted, alone, tied = [(60, 0, 0), (60, 3, 1), (60, 4, 1)], [(61, 3, 2)], [(62, 0, 0), (62, 1, 1)]
    snapshot = project(65, [*unanimous(range(60)), *careless, *outvoted, *alone, *tied])
    snapshot = with_flag(with_flag(snapshot, "finished_before", range(63)), "deleted", [64])

    findings, table = examined(decided(snapshot))

    found = suspects(table)
    assert found.pop(61) in ("FLAGGED", "OUTWEIGHED")
    assert found == {60: "OUTWEIGHED", 62: "TIED"}
    line = task_line(findings, table, 60, "id")
    assert (line.status, line.label) == ("earlier", "label 1")
    assert "“label 0”" in line.suspicion
    assert {name: count for name, count in findings.tasks_by_status.items() if count} == {"earlier": 63, "open": 1}


@pytest.mark.parametrize("method", ["quorum", "al"])
def test_the_model_finds_wrong_labels_among_single_votes(method):
    truth, features = clusters(300, 3, distance=9.0)
    wrong = {7, 99, 201}
    rows = [(task, task % 2, (truth[task] + (task in wrong)) % 3) for task in range(300)]
    snapshot = with_flag(project(300, rows, 3, 2, features=features), "finished_before", range(300))
    assert suspects(examined(decided(snapshot, method=method))[1]).keys() == wrong


def test_a_model_that_is_nearly_sure_is_not_shown_as_certain():
    moment = decided(project(1, [(0, 0, 0)], 2))
    nearly = np.array([[0.9999, 0.0001]])
    moment = replace(moment, plan=replace(moment.plan, distribution=nearly))
    vars(moment)["opinion"] = Opinion(nearly, np.array([0]), nearly[:, 0])
    _, table = examined(moment)
    assert {percent(float(shares.max())) for shares in (table.model_chance, table.belief, table.opinion)} == {">99%"}
