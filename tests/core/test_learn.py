from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.schedule import learning_is_due, ordering_is_due
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, keep_votes, plan_for, project, unanimous, with_votes, written

TRUTH, FEATURES = clusters(200, 4)
ROWS = [(task, task % 3, TRUTH[task]) for task in range(100)]
EVERY = np.arange(200)


def test_no_task_is_judged_by_a_model_trained_on_it():
    values = np.random.default_rng(0).normal(size=(200, 300)).astype(np.float32)
    model = learn(project(200, ROWS, features=Features(values, FEATURES.known)), Settings())
    assert model.opinion(EVERY).max() < 0.5


def test_a_wrong_vote_does_not_sway_the_opinion_on_its_task():
    wrong = [(0, 0, (TRUTH[0] + 1) % 4), *ROWS[1:]]
    assert learn(project(200, wrong, features=FEATURES), Settings()).opinion(EVERY)[0, TRUTH[0]] > 0.9


def test_there_is_no_opinion_on_unknown_features_or_later_tasks():
    known = EVERY % 2 == 0
    model = learn(project(200, ROWS, features=Features(FEATURES.values * known[:, None], known)), Settings())
    opinion = model.opinion(np.array([150, 151, 200]))
    assert opinion[0].argmax() == TRUTH[150]
    assert np.isnan(opinion[1:]).all()


@pytest.mark.parametrize(
    "snapshot",
    [
        project(200, ROWS),
        project(200, features=FEATURES),
        project(200, ROWS, features=Features(FEATURES.values * 0, FEATURES.known)),
        project(200, ROWS, features=Features(FEATURES.values * 0, ~FEATURES.known)),
    ],
)
def test_with_nothing_to_learn_from_there_is_no_classifier(snapshot):
    assert learn(snapshot, Settings()).opinion(EVERY) is None


def test_copies_of_a_few_files_are_learnt():
    features = Features(np.eye(4, dtype=np.float32)[TRUTH], FEATURES.known)
    assert (learn(project(200, ROWS, features=features), Settings()).opinion(EVERY).argmax(axis=1) == TRUTH).all()


def test_a_curved_boundary_is_learnt():
    values = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    truth = (values[:, 0] * values[:, 1] > 0).astype(int)
    rows = [(task, 0, truth[task]) for task in range(100)]
    model = learn(project(200, rows, labels=2, features=Features(values, FEATURES.known)), Settings())
    assert np.mean(model.opinion(EVERY).argmax(axis=1) == truth) > 0.9


def test_the_previous_model_changes_nothing():
    snapshot = project(200, ROWS, features=FEATURES)
    fresh = learn(snapshot, Settings()).opinion(EVERY)
    for features in (FEATURES, clusters(200, 4, seed=1)[1]):
        previous = learn(project(200, ROWS[:20], features=features), Settings())
        assert np.array_equal(learn(snapshot, Settings(), previous).opinion(EVERY), fresh)


def test_learning_is_due_after_a_change_that_matters():
    snapshot = project(200, ROWS)
    model = learn(snapshot, Settings())
    assert not learning_is_due(model, snapshot, Settings())
    assert not learning_is_due(model, with_votes(snapshot, [(150, 0, 1)]), Settings())
    assert learning_is_due(model, snapshot, Settings(decoy_labels=["label 0"]))
    for changed in (
        with_votes(snapshot, unanimous(range(150, 160))),
        with_votes(snapshot, [(150, 0, 1)], expert=True),
        keep_votes(snapshot, slice(50)),
        replace(snapshot, features=FEATURES),
        project(300, ROWS),
        project(200, ROWS, labels=5),
    ):
        assert learning_is_due(model, changed, Settings())


def test_the_last_votes_of_a_project_are_learnt_from():
    snapshot = project(40, unanimous(range(40)))
    model = learn(keep_votes(snapshot, slice(-1)), Settings())
    assert learning_is_due(model, written(snapshot, plan_for(snapshot)), Settings())


def test_ordering_gets_rarer():
    assert [ordering_is_due(*counts) for counts in [(9, 9), (10, 10), (10, 5000), (100, 10**6)]] == [0, 1, 0, 1]
