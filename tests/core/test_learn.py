from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.pooling import pool
from label_studio_quorum.core.prevalence import evened
from label_studio_quorum.core.schedule import learning_is_due, ordering_is_due
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.projects import (
    TEAM,
    clusters,
    keep_votes,
    names,
    plan_for,
    project,
    unanimous,
    with_flag,
    with_votes,
    written,
)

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


def test_a_noisy_team_does_not_make_the_model_see_a_rare_label_everywhere():
    truth, features = clusters(600, 2, distance=2.5, shares=[0.9, 0.1])
    run = replay(names(2), 600, features, Crowd(TEAM, truth, 2, 0), Settings(budget=600), 0)
    assert np.mean(run.votes.label) > 0.25
    assert np.mean(run.plan.label == truth) > 0.95
    assert np.mean(run.plan.label[truth == 1]) > 0.7


def test_the_model_is_no_surer_than_it_is_right_although_it_picks_its_own_examples():
    gaps = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        truth = rng.integers(2, size=1000)
        values = rng.normal(size=(1000, 200)) + 2 * np.eye(200)[truth]
        features = Features(values.astype(np.float32), np.ones(1000, dtype=bool))
        run = replay(names(2), 1000, features, Crowd(TEAM[:3], truth, 2, seed), Settings(budget=400), seed)
        gaps.append(run.plan.confidence.mean() - np.mean(run.plan.label == truth))
    assert np.mean(gaps) < 0.03


def test_a_usual_answer_says_less_than_an_unusual_one():
    # Annotator 3 says 0 to everything but half of the tasks of label 1.
    rows = [(task, annotator, task % 2) for task in range(40) for annotator in range(3)]
    model = learn(project(40, [*rows, *((task, 3, int(task % 4 == 1)) for task in range(40))], labels=2), Settings())
    usual, unusual = model.annotators.likelihood(np.array([3, 3]), np.array([0, 1]))
    assert 1 < usual[0] / usual[1] < 3 < unusual[1] / unusual[0]


def test_votes_on_one_task_add_up_to_less_than_their_sum():
    snapshot = project(3, [(0, 0, 0), (0, 1, 0), (0, 2, 0), (1, 0, 0), (2, 0, 0), (2, 1, 0)], labels=2)
    team, evidence = learn(snapshot, Settings()).annotators, np.tile([1.0, 0.0], (6, 1))
    evidence[5] = 0

    def pooled(*weight):
        return pool(snapshot.votes, (evidence, np.array([1, 1, 1, 1, 1, 0.0])), np.array(weight), [], team, 3)

    three, one, with_a_careless_one = pooled(1, 1, 1, 1, 1, 1).by_task()[:, 0]
    assert 2.5 < three < 3
    assert one == with_a_careless_one == 1
    rest = pooled(0, 1, 1, 1, 1, 1).by_task()[0]
    assert pooled(1, 1, 1, 1, 1, 1).without(np.arange(6), slice(1))[0] == pytest.approx(rest)


def answered_by_all(tasks, labels=4):
    truth, _ = clusters(tasks, labels)
    crowd = Crowd(TEAM, truth, labels, 0)
    rows = [(task, person, crowd.answer(person, task)) for task in range(tasks) for person in range(5)]
    return project(tasks, rows, labels=labels)


@pytest.mark.parametrize("labels", [4, 20])
def test_a_head_start_and_an_early_stop_find_the_same_labels_and_trust(monkeypatch, labels):
    snapshot = answered_by_all(1500, labels)
    in_full, trust = plan_for(snapshot), learn(snapshot, Settings()).annotators.trust(np.arange(5))
    monkeypatch.setattr("label_studio_quorum.core.learn.MANY_VOTES", 1000)
    team, plan = learn(snapshot, Settings()).annotators, plan_for(snapshot)
    assert team.carries_weight(np.arange(5)).tolist() == [True, True, True, True, False]
    assert team.trust(np.arange(5)) == pytest.approx(trust, abs=0.05)
    assert np.mean(plan.label == in_full.label) > 0.98
    assert plan.confidence.mean() == pytest.approx(in_full.confidence.mean(), abs=0.01)


def test_lone_votes_give_nobody_a_head_start(monkeypatch):
    monkeypatch.setattr("label_studio_quorum.core.learn.MANY_VOTES", 100)
    answers = np.random.default_rng(0).integers(4, size=600)
    snapshot = project(600, [(task, task % 3, answer) for task, answer in enumerate(answers)])
    assert np.array_equal(plan_for(snapshot).label, answers)
    assert plan_for(snapshot).confidence.max() < 0.8


def test_many_votes_tell_whether_people_have_confusions_of_their_own(monkeypatch):
    monkeypatch.setattr("label_studio_quorum.core.learn.MANY_VOTES", 1000)
    rng = np.random.default_rng(0)
    truth, task = rng.integers(6, size=2000), np.repeat(np.arange(2000), 5)
    person = (rng.integers(100, size=2000)[task] + np.tile(np.arange(5), 2000)) % 100

    def likeness(slips):
        label = np.where(rng.random(len(task)) < 0.7, truth[task], slips)
        return learn(
            project(2000, list(zip(task, person, label, strict=True)), labels=6, annotators=100), Settings()
        ).annotators.likeness

    assert likeness(rng.integers(6, size=len(task))) >= 16
    assert likeness(rng.integers(6, size=(100, 6))[person, truth[task]]) == 1


def test_a_first_classifier_on_a_sample_of_the_tasks_loses_nothing(monkeypatch):
    truth, features = clusters(400, 4, distance=4)
    crowd = Crowd(TEAM, truth, 4, 0)
    snapshot = project(400, [(t, t % 5, crowd.answer(t % 5, t)) for t in range(300)], features=features)
    in_full = plan_for(snapshot)
    monkeypatch.setattr("label_studio_quorum.core.learn.MANY_TASKS", 100)
    monkeypatch.setattr("label_studio_quorum.core.learn.SAMPLE_TASKS", 100)
    assert np.mean(plan_for(snapshot).label == truth) > np.mean(in_full.label == truth) - 0.02 > 0.85


def test_deleted_tasks_stand_for_no_region_and_cost_no_new_projection():
    whole = project(200, features=clusters(200, 4)[1])
    model, few = learn(whole, Settings()), with_flag(whole, "deleted", range(40, 200))
    assert learning_is_due(model, few, Settings())
    later = learn(few, Settings(), model)
    assert later.embedding.coordinates is model.embedding.coordinates
    assert later.embedding.typical.max() < 40
    assert np.array_equal(later.embedding.typical, learn(few, Settings()).embedding.typical)
    assert np.array_equal(learn(whole, Settings(), later).embedding.typical, model.embedding.typical)


def test_only_small_differences_among_many_labels_are_evened_out():
    near, far = np.array([0.12, 0.08] * 5 + [0]), np.array([0.91, *[0.01] * 9])
    assert np.ptp(evened(near)[:-1]) < 0.025
    assert evened(near)[-1] == 0
    assert evened(far) == pytest.approx(far, abs=0.01)
    assert evened(np.array([0.6, 0.4])) == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize("seed", range(4))
def test_features_that_are_noise_leave_no_task_without_its_vote(seed):
    rng = np.random.default_rng(seed)
    features = Features(rng.normal(size=(300, 100)).astype(np.float32), np.ones(300, dtype=bool))
    crowd = Crowd(TEAM, rng.integers(2, size=300), 2, seed)
    run = replay(names(2), 300, features, crowd, Settings(budget=300), seed)
    assert len(set(run.votes.task)) > 285
