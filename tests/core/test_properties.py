"""What holds for any project, tried on seeded random ones."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest

from label_studio_quorum.core.blocks import Memo
from label_studio_quorum.core.decide import decide
from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Source
from label_studio_quorum.core.state import Batch, State
from label_studio_quorum.core.trust import trust_report
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, keep_votes, project, with_flag, with_votes, written

seeded = pytest.mark.parametrize("seed", range(40))


@cache
def anything(seed):
    rng = np.random.default_rng(seed)
    tasks, labels, annotators = int(rng.integers(1, 80)), int(rng.integers(3, 7)), int(rng.integers(1, 7))
    truth, features = clusters(tasks, labels, seed, distance=4)
    known, deleted = rng.random(tasks) < rng.choice([0, 0.7, 1]), np.flatnonzero(rng.random(tasks) < 0.1)
    features = Features(features.values * known[:, None], known)
    snapshot = project(tasks, labels=labels, annotators=annotators, features=features, can_check=True, seed=seed)

    pairs = rng.permutation([(task, annotator) for task in range(tasks) for annotator in range(annotators)])
    pairs = pairs[~np.isin(pairs[:, 0], deleted)]
    right = rng.random(len(pairs)) < rng.uniform(0.2, 1.2, annotators)[pairs[:, 1]]
    rows = np.column_stack([pairs, np.where(right, truth[pairs[:, 0]], rng.integers(labels, size=len(pairs)))])
    kind = rng.choice(6, len(rows), p=[0.4, 0.02, 0.05, 0.03, 0.05, 0.45])
    for number, options in enumerate([{}, {"expert": True}, {"prefilled": True}, {"purpose": Purpose.CONTROL}]):
        snapshot = with_votes(snapshot, rows[kind == number], **options)
    snapshot = with_votes(snapshot, rows[kind == 0][:3], purpose=Purpose.REPEAT)
    snapshot = with_flag(replace(snapshot, declined=pairs[kind == 4]), "deleted", deleted)
    snapshot = with_flag(snapshot, "finished_before", np.flatnonzero(rng.random(tasks) < 0.1))
    return snapshot, Settings(
        agreement=rng.choice([0.5, 0.9, 0.99]),
        max_votes=int(rng.integers(1, 6)),
        decoy_labels=["label 0"] if seed % 3 == 0 else [],
        budget=len(snapshot.votes) + int(rng.integers(30)) if seed % 4 == 0 else None,
    )


@cache
def model_of(seed):
    return learn(*anything(seed))


@seeded
def test_a_plan_is_consistent(seed):
    snapshot, settings = anything(seed)
    model = model_of(seed)
    plan, _ = decide(snapshot, model, State(), settings, 0)
    tasks, votes = snapshot.tasks, snapshot.votes
    assert np.allclose(plan.distribution.sum(axis=1), 1)
    assert len(set(plan.queue)) == len(plan.queue)
    assert (plan.source[plan.queue] == Source.GUESS).all()
    assert not (tasks.deleted | tasks.finished_before)[plan.queue].any()
    assert (plan.label[(plan.source != Source.GUESS) & ~tasks.finished_before] != NO_LABEL).all()
    assert not (settings.decoy_labels and 0 in plan.label)
    for task in np.flatnonzero(plan.source == Source.AGREED):
        assert plan.label[task] in votes.label[votes.task == task]
        assert plan.confidence[task] >= settings.agreement
    assert all(0 <= trust.score <= 100 for trust in trust_report(snapshot, model, settings))


@seeded
def test_a_second_decision_changes_nothing(seed):
    snapshot, settings = anything(seed)
    earlier = keep_votes(snapshot, slice(len(snapshot.votes) * 3 // 4))
    model = learn(earlier, settings)
    plan, state = decide(earlier, model, State(), settings, 0)
    plan, state = decide(written(snapshot, plan), model, state, settings, 0)
    second, same_state = decide(written(snapshot, plan), model, state, settings, 0)
    assert same_state == state
    for field in fields(Plan):
        assert np.array_equal(getattr(plan, field.name), getattr(second, field.name)), field.name


@seeded
def test_numbering_and_the_order_of_votes_do_not_change_the_consensus(seed):
    snapshot, settings = anything(seed)
    rng = np.random.default_rng(seed)
    labels, annotators = rng.permutation(len(snapshot.labels)), rng.permutation(len(snapshot.last_active))
    shuffled = keep_votes(snapshot, rng.permutation(len(snapshot.votes)))
    votes = replace(shuffled.votes, label=labels[shuffled.votes.label], annotator=annotators[shuffled.votes.annotator])
    shuffled = replace(shuffled, votes=votes, labels=tuple(snapshot.labels[old] for old in np.argsort(labels)))
    one = decide(snapshot, model_of(seed), State(), settings, 0)[0]
    other = decide(shuffled, learn(shuffled, settings), State(), settings, 0)[0]
    assert np.allclose(one.distribution, other.distribution[:, labels], atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_neither_a_memo_nor_working_in_blocks_changes_the_plan(seed, monkeypatch):
    monkeypatch.setattr("label_studio_quorum.core.learn.MANY_TASKS", 0)
    (whole, settings), rng = anything(seed), np.random.default_rng(seed)
    if seed % 3 == 1:
        whole = replace(whole, labels=tuple(map(str, range(len(whole.labels)))), numeric=True)
    count, tasks, memo, state = len(whole.votes), len(whole.tasks.deleted), Memo(), State()
    model = learn(keep_votes(whole, slice(count // 2)), settings)

    def edited(name, change):
        values = getattr(snapshot.votes, name)
        values = np.where(np.arange(len(values)) == rng.integers(max(len(values), 1)), change(values), values)
        return replace(snapshot, votes=replace(snapshot.votes, **{name: values}))

    for event in ("none", "start", "vote", "edit", "expert", "prefill", "withdraw", "audit", "delete", "learn"):
        match event:
            case "none" | "start" | "vote":
                snapshot = keep_votes(whole, slice({"none": 0, "start": -1, "vote": count}[event]))
            case "edit":
                snapshot = edited("label", lambda label: (label + 1) % len(whole.labels))
            case "expert" | "prefill":
                snapshot = edited("expert" if event == "expert" else "prefilled", np.logical_not)
            case "withdraw":
                snapshot = keep_votes(snapshot, slice(1, None))
            case "audit":
                batch = Batch.of(1, whole.labels, rng.integers(1, 3, tasks), 0).model_copy(update={"drawn": tasks // 4})
                state = state.model_copy(update={"batches": (batch,)})
            case "delete":
                snapshot = with_flag(keep_votes(snapshot, snapshot.votes.task % 3 == 0), "deleted", range(1, tasks, 3))
            case "learn":
                model = learn(snapshot, settings, model)
        in_one, _ = decide(snapshot, model, state, settings, 0)
        with monkeypatch.context() as patch:
            patch.setattr("label_studio_quorum.core.blocks.BLOCK_TASKS", 24)
            (fresh, wanted), (plan, state) = (decide(snapshot, model, state, settings, 0, m) for m in (None, memo))
        assert state == wanted
        for field in fields(Plan):
            assert np.array_equal(getattr(plan, field.name), getattr(fresh, field.name)), (event, field.name)
        assert np.allclose(plan.distribution, in_one.distribution, rtol=0, atol=1e-12)
        snapshot = written(snapshot, plan)
