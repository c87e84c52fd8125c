from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.decide import decide
from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, plan_for, project, run_once, unanimous, with_flag, with_votes, written

KNOWN = unanimous(range(10, 40))


def test_agreement_closes_and_a_dispute_stays_open():
    plan = plan_for(project(40, [*KNOWN, (0, 0, 2), (0, 1, 2), (1, 0, 2), (1, 1, 3)]))
    assert (plan.source[0], plan.label[0]) == (Source.AGREED, 2)
    assert plan.source[1] == Source.GUESS
    assert plan.label[2] == NO_LABEL
    assert sorted(plan.queue) == list(range(1, 10))


def test_a_newcomer_settles_nothing_alone():
    assert plan_for(project(3, [(0, 0, 1)])).source[0] == Source.GUESS


def test_min_votes_keeps_a_sure_task_open():
    snapshot = project(40, [*KNOWN, (0, 0, 2), (0, 1, 2)])
    assert plan_for(snapshot, min_votes=3).source[0] == Source.GUESS


def test_a_dispute_at_max_votes_closes_unresolved():
    plan = plan_for(project(40, [*KNOWN, (0, 0, 2), (0, 1, 3)]), max_votes=2)
    assert plan.source[0] == Source.UNRESOLVED
    assert plan.label[0] in (2, 3)
    assert plan.distribution[0, 2:].min() > 0.3


def test_a_small_fall_in_confidence_reopens_nothing_but_a_raised_agreement_does():
    snapshot = project(40, [*KNOWN, (0, 0, 2)])
    level = float(plan_for(snapshot).confidence[0])
    below, above = level - 0.001, level + 0.001
    plan, state = run_once(snapshot, agreement=below)
    assert plan.source[0] == Source.AGREED
    closed = written(snapshot, plan)
    assert plan_for(closed, state=State(agreement=above), agreement=above).source[0] == Source.AGREED

    raised, state = run_once(closed, state, agreement=above)
    assert raised.source[0] == Source.GUESS
    assert plan_for(written(snapshot, raised), state=state, agreement=below).source[0] == Source.AGREED


def test_the_latest_expert_is_final():
    snapshot = with_votes(project(40, KNOWN), [(10, 3, 0), (10, 4, 1)], expert=True)
    plan = plan_for(snapshot, min_votes=5)
    assert (plan.source[10], plan.label[10], plan.confidence[10]) == (Source.EXPERT, 1, 1)


def test_a_decoy_is_never_a_label_even_from_an_expert():
    snapshot = with_votes(project(1, [(0, 0, 3), (0, 1, 3), (0, 2, 1)], annotators=4), [(0, 3, 3)], expert=True)
    plan = plan_for(snapshot, decoy_labels=["label 3"])
    assert (plan.label[0], plan.distribution[0, 3]) == (1, 0)


def test_a_prefilled_vote_counts_for_less():
    snapshot = with_votes(project(40, [*KNOWN, (0, 0, 2)]), [(0, 1, 3)], prefilled=True)
    plan = plan_for(snapshot)
    assert plan.distribution[0, 2] > 3 * plan.distribution[0, 3]


def test_checks_are_not_votes_on_their_task():
    snapshot = with_votes(project(1, [(0, 0, 2)]), [(0, 1, 3), (0, 2, 3)], purpose=Purpose.CONTROL)
    plan = plan_for(snapshot, max_votes=2)
    assert (plan.source[0], plan.label[0]) == (Source.GUESS, 2)


def test_tasks_finished_before_stay_closed_unless_reviewed():
    snapshot = with_flag(project(40, [*KNOWN, (0, 0, 2), (0, 1, 3)]), "finished_before", [0, 1, 10])
    plan = plan_for(snapshot)
    assert plan.source[[0, 1, 10]].tolist() == [Source.UNRESOLVED, Source.UNRESOLVED, Source.AGREED]
    assert not {0, 1} & set(plan.queue)
    assert {0, 1} <= set(plan_for(snapshot, review_existing=True).queue)


def test_deleted_and_exhausted_tasks_are_not_asked_for():
    snapshot = with_flag(with_flag(project(4, [(1, 0, 2)]), "deleted", [0]), "exhausted", [1, 2])
    plan = plan_for(snapshot)
    assert plan.queue.tolist() == [3]
    assert plan.source[1:3].tolist() == [Source.UNRESOLVED, Source.GUESS]


def test_a_budget_is_spent_beyond_agreement_and_then_parks_the_rest():
    snapshot = project(30, unanimous(range(29)))
    assert plan_for(snapshot).queue.tolist() == [29]
    assert len(plan_for(snapshot, budget=87 + 10).queue) == 10
    spent = plan_for(snapshot, budget=87)
    assert len(spent.queue) == 0
    assert spent.source.tolist() == [Source.AGREED] * 29 + [Source.GUESS]


def test_votes_from_before_connecting_are_not_part_of_the_budget():
    assert plan_for(project(30, unanimous(range(29)), started=100.0), budget=1).queue.tolist() == [29]


def test_the_model_alone_agrees_to_nothing():
    truth, features = clusters(120, 4)
    plan = plan_for(project(120, [(t, a, truth[t]) for t in range(60) for a in (0, 1)], features=features))
    assert (plan.label == truth).all()
    assert plan.confidence[60:].mean() > 0.9
    assert (plan.source[60:] == Source.GUESS).all()


def test_the_start_is_varied():
    truth, features = clusters(400, 8, shares=[0.44] + [0.08] * 7)
    assert len(set(truth[plan_for(project(400, labels=8, features=features)).queue[:12]])) == 8


@pytest.mark.parametrize(("order", "first"), [("least_certain", 2), ("medium_certain", 1)])
def test_orders_by_certainty(order, first):
    snapshot = project(3, [(0, 0, 1), (0, 1, 1), (1, 0, 1)])
    assert plan_for(snapshot, order=order, agreement=0.999).queue[0] == first


def test_the_random_order_follows_the_seed():
    one, same, other = (plan_for(project(30, seed=seed), order="random").queue.tolist() for seed in (1, 1, 2))
    assert one == same != other


def test_a_model_of_an_earlier_project_weighs_new_and_edited_votes():
    _, features = clusters(40, 4)
    model = learn(project(40, KNOWN, annotators=3, features=features), Settings())
    edited = [(task, annotator, 3 if task == 10 else label) for task, annotator, label in KNOWN[:-3]]
    plan, _ = decide(project(50, [*edited, (45, 0, 1), (45, 4, 1)]), model, State(), Settings(), 0)
    assert plan.label[[10, 45, 46]].tolist() == [3, 1, NO_LABEL]
    assert plan.source[39] == Source.GUESS


def test_an_empty_project_has_an_empty_plan():
    snapshot = project(0, annotators=0)
    for order in ("quorum", "medium_certain"):
        assert plan_for(replace(snapshot, can_check=True), order=order).distribution.shape == (0, 4)


def test_an_unresolved_label_survives_a_near_tie():
    snapshot = project(1, [(0, 0, 1), (0, 1, 2)], annotators=2)
    plan = plan_for(snapshot)
    other = 3 - plan.label
    assert np.array_equal(plan_for(written(snapshot, replace(plan, label=other))).label, other)
