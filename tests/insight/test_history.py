from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.insight.findings import examine
from label_studio_quorum.insight.history import POINTS, Recorder, checkpoint, thinned
from tests.core.projects import clusters, project
from tests.insight.moments import decided


def findings_after(steps, distance, labels, **settings):
    """Two people label the first so many tasks, step by step."""
    truth, features = clusters(steps[-1], labels, distance=distance)
    recorder = Recorder()
    for voted in steps:
        rows = [(task, annotator, truth[task]) for task in range(voted) for annotator in (0, 1)]
        moment = decided(project(len(truth), rows, labels, 2, features=features), **settings)
        recorder.watch(moment, voted)
    return examine(moment, ["one", "other"], recorder.until(moment, steps[-1]), 0)[0]


@pytest.mark.parametrize("method", ["quorum", "al"])
def test_the_curve_rises_while_labels_help(method):
    findings = findings_after([60, 400], distance=3.0, labels=20, method=method)
    assert [votes for votes, _ in findings.learning.curve] == [120, 800]
    assert (findings.learning.trend, findings.learning.since, findings.learning.tasks) == ("rising", 120, 400)
    assert [(point.time, point.votes) for point in findings.annotators[0].history] == [(60, 60), (400, 400)]


def test_the_curve_is_flat_once_they_do_not():
    learning = findings_after([100, 200], distance=9.0, labels=3).learning
    assert (learning.trend, learning.curve[-1][1]) == ("flat", pytest.approx(1, abs=0.02))


def test_features_that_say_nothing_score_no_better_than_the_commonest_label():
    learning = findings_after([300], distance=0.0, labels=4).learning
    assert learning.curve[-1][1] < learning.baseline + 0.08
    assert learning.trend == "unclear"


def test_a_checkpoint_outlives_new_tasks_and_changed_labels():
    truth, features = clusters(60, 3, distance=9.0)
    then = decided(project(60, [(task, 0, truth[task]) for task in range(60)], 3, features=features))
    now = decided(replace(project(70), labels=("new", "label 1", "label 0")))
    assert checkpoint(then, 0).guessed(now).tolist() == [*np.array([2, 1, -1])[truth], *[-1] * 10]


def test_a_long_history_keeps_its_ends():
    votes = np.unique(np.geomspace(3, 200_000, 140).astype(int)).tolist()
    kept = thinned(votes)
    assert (kept[0], kept[-1]) == (votes[0], votes[-1])
    assert POINTS / 2 < len(kept) <= POINTS
