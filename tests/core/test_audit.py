from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.audit import audit_report, drawn, samples
from label_studio_quorum.core.bound import passed_after, upper_bound
from label_studio_quorum.core.decide import decide
from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.snapshot import Features, Purpose, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, keep_votes, names, plan_for, project, with_flag, with_votes, written

TRUTH, FEATURES = clusters(1500, 8)


def simulate(truth, features, seed=0, **settings):
    labels = truth.max() + 1
    crowd = Crowd(["careful"] * 6, truth, labels, seed, accuracy=(0.93, 0.97))
    return replay(names(labels), len(truth), features, crowd, Settings(**settings), seed)


@pytest.fixture(scope="module")
def run():
    return simulate(TRUTH, FEATURES)


def again(run, snapshot=None, **settings):
    return decide(snapshot or run.snapshot, run.model, run.state, Settings(**settings), run.votes.time[-1])


def test_a_clean_sample_passes_a_little_later_than_a_single_look_would():
    # One look needs 59 clean draws, as 0.95 ** 59 < 0.05.
    assert 59 < passed_after(np.zeros(200, dtype=bool), 10**6, 0.05, 0.05) < 90
    assert upper_bound(np.zeros(200, dtype=bool), 10**6, 0.05) < 0.03


def test_the_bound_holds_although_it_is_looked_at_after_every_draw():
    rng, population = np.random.default_rng(0), np.arange(1000) < 50
    misled = 0
    for _ in range(400):
        wrong = rng.permutation(population)
        passes = (passed_after(wrong[:draws], 1000, 0.05, 0.05) for draws in range(50, 700, 25))
        first = next(filter(None, passes), None)
        misled += first is not None and wrong[first:].mean() > 0.05
    assert misled <= 20


def test_a_good_model_labels_most_tasks_after_an_audit(run):
    machine = run.plan.source == Source.MACHINE
    assert machine.mean() > 0.6
    assert np.mean(run.plan.label[machine] != TRUTH[machine]) < 0.01
    report = audit_report(run.snapshot, run.model, run.state, Settings())
    assert report.audited > 59
    assert report.bound <= 0.05
    assert len(run.state.model_dump_json()) < 3000


def test_the_state_survives_storage(run):
    assert State.model_validate_json(run.state.model_dump_json()) == run.state == again(run)[1]


def test_machine_labels_are_taken_back_when_turned_off_or_held_to_a_stricter_limit(run):
    for settings in ({"auto_label": False}, {"auto_label_error": 0.002}):
        plan, _ = again(run, **settings)
        assert set(np.flatnonzero(run.plan.source == Source.MACHINE)) <= set(plan.queue)


def test_machine_labels_are_taken_back_when_the_bound_breaks(run):
    votes = run.votes
    edited = (votes.purpose == Purpose.AUDIT) & (votes.task % 4 == 0)
    snapshot = replace(run.snapshot, votes=replace(votes, label=(votes.label + edited) % 8))
    plan, state = again(run, snapshot)
    assert Source.MACHINE not in plan.source
    assert (state.batches, state.batches_failed) == ((), 1)


def test_a_vote_makes_a_machine_task_an_ordinary_one(run):
    task = np.flatnonzero(run.plan.source == Source.MACHINE)[0]
    assert again(run, with_votes(run.snapshot, [(task, 0, TRUTH[task])]))[0].source[task] == Source.AGREED


def test_machine_labels_keep_their_names_when_the_choices_are_reordered(run):
    snapshot = written(run.snapshot, replace(run.plan, label=7 - run.plan.label))
    snapshot = replace(snapshot, labels=names(8)[::-1], votes=replace(run.votes, label=7 - run.votes.label))
    plan = plan_for(snapshot, state=run.state)
    machine = run.plan.source == Source.MACHINE
    assert (plan.source[machine] == Source.MACHINE).all()
    assert (plan.label[machine] == 7 - run.plan.label[machine]).all()


def test_later_tasks_need_an_audit_of_their_own(run):
    doubled = Features(np.tile(FEATURES.values, (2, 1)), np.ones(3000, dtype=bool))
    snapshot = replace(project(3000, labels=8, annotators=6, features=doubled), votes=run.votes)
    plan = plan_for(snapshot, state=run.state)
    assert Source.MACHINE in plan.source[:1500]
    assert Source.MACHINE not in plan.source[1500:]
    assert plan.audited[1500:].any()


def test_an_audit_task_is_settled_without_the_model_and_by_more_than_one_vote():
    snapshot = project(1500, [(t, a, TRUTH[t]) for t in range(300) for a in (0, 1)], labels=8, features=FEATURES)
    model = learn(snapshot, Settings())
    plan, state = decide(snapshot, model, State(), Settings(), 0)
    task = plan.queue[0]
    assert plan.audited[task]
    other = (TRUTH[task] + 1) % 8
    plan, _ = decide(with_votes(snapshot, [(task, 0, other)], Purpose.AUDIT), model, state, Settings(), 0)
    assert (plan.label[task], plan.audited[task]) == (other, True)


def test_a_small_project_pays_for_no_audit():
    assert Purpose.AUDIT not in simulate(*clusters(300, 5)).votes.purpose


def test_a_rare_label_is_not_swallowed():
    truth, features = clusters(1500, 3, shares=[0.6, 0.385, 0.015])
    assert np.mean(simulate(truth, features).plan.label[truth == 2] == 2) > 0.9


def test_a_model_that_cannot_meet_the_limit_seldom_labels_anything():
    def passes(seed):
        truth, features = clusters(1000, 4, seed)
        truth = (truth + (np.random.default_rng(seed + 100).random(1000) < 0.08)) % 4
        return Source.MACHINE in simulate(truth, features, seed).plan.source

    # A sample can be clean by luck: the promise is 95%.
    assert sum(map(passes, range(5))) <= 1


def test_labels_that_an_expert_overturns_bring_new_draws(run):
    overturned = np.flatnonzero(run.plan.source == Source.MACHINE)[:20]
    rows = [(task, 0, (run.plan.label[task] + 1) % 8) for task in overturned]
    plan, _ = again(run, with_votes(run.snapshot, rows, expert=True))
    assert plan.audited.sum() >= 15


def test_an_audit_draws_among_the_tasks_that_are_there_and_waits_for_those_that_come_back(run):
    whole = keep_votes(run.snapshot, run.votes.purpose != Purpose.AUDIT)
    batch = run.state.batches[0].model_copy(update={"drawn": 0, "judged": 0})
    state = run.state.model_copy(update={"batches": (batch,)})
    away = samples(whole, state)[0].tasks[::2]

    def audit(snapshot, state):
        """People answer every draw. Returns how many were open at first."""
        draws = []
        while True:
            plan, state = decide(snapshot, run.model, state, Settings(), 0)
            draws.append(plan.audited.sum())
            if not draws[-1]:
                return snapshot, plan, state, draws[0]
            rows = [(task, person, TRUTH[task]) for task in np.flatnonzero(plan.audited) for person in range(3)]
            snapshot = with_votes(snapshot, rows, Purpose.AUDIT)

    snapshot, plan, state, at_first = audit(with_flag(whole, "deleted", away), state)
    assert at_first == 20
    assert Source.MACHINE in plan.source and Source.MACHINE not in plan.source[away]
    passed_over = np.intersect1d(drawn(samples(snapshot, state)), away)

    one_back = with_flag(snapshot, "deleted", np.setdiff1d(away, passed_over[0]))
    plan, _ = decide(one_back, run.model, state, Settings(), 0)
    assert plan.audited[passed_over[0]] and Source.MACHINE in plan.source

    all_back = with_flag(snapshot, "deleted", [])
    plan, state = decide(all_back, run.model, state, Settings(), 0)
    assert plan.audited[passed_over].all() and Source.MACHINE not in plan.source
    snapshot, plan, state, _ = audit(all_back, state)
    assert Source.MACHINE in plan.source[away]
    assert (state.batches_failed, audit_report(snapshot, run.model, state, Settings()).errors) == (0, 0)


def test_a_label_that_never_applies_does_not_keep_the_model_from_labelling():
    crowd = Crowd(["careful"] * 6, TRUTH, TRUTH.max() + 1, 0, accuracy=(0.93, 0.97))
    run = replay(names(TRUTH.max() + 2), len(TRUTH), FEATURES, crowd, Settings(), 0)
    machine = run.plan.source == Source.MACHINE
    assert machine.mean() > 0.5
    assert (run.plan.label == TRUTH)[machine].mean() > 0.95
