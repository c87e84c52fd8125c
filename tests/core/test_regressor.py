import numpy as np

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.papers.stepping import slope

POINTS = 41


def run_on_a_slope(tasks, noise, **settings):
    truth, features = slope(tasks, POINTS, noise, 0)
    crowd = Crowd(["careful"] * 5, truth, POINTS, 0, values=np.arange(float(POINTS)))
    run = replay(tuple(map(str, range(POINTS))), tasks, features, crowd, Settings(**settings), 0)
    return run.plan, np.abs(run.plan.label - truth)


def test_the_regressor_estimates_tasks_that_nobody_saw_and_knows_how_well():
    plan, error = run_on_a_slope(800, 0.07, budget=200)
    assert error.mean() < 4  # One guess for all would be off by 10.
    assert abs(plan.confidence.mean() - (error <= 4).mean()) < 0.15


def test_useless_features_claim_nothing():
    plan, _ = run_on_a_slope(400, 30, budget=100)
    assert np.median(plan.confidence) < 0.4


def test_machine_labels_keep_within_the_tolerance():
    plan, error = run_on_a_slope(1500, 0.03, tolerance=8)
    machine = plan.source == Source.MACHINE
    assert machine.sum() > 700
    assert (error[machine] > 8).mean() <= 0.05
