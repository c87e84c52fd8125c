from dataclasses import replace

import pytest

from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.core.state import State
from tests.core.projects import plan_for, project, run_once, unanimous, with_flag, with_votes

BUSY = project(100, [*unanimous(range(30), annotators=(0, 1)), *unanimous(range(30, 60), (2, 3))], can_check=True)


def test_controls_are_unseen_and_repeats_are_old():
    checks = [check for seed in range(10) for check in plan_for(replace(BUSY, seed=seed)).checks]
    assert {check.purpose for check in checks} == {Purpose.REPEAT, Purpose.CONTROL}
    for check in checks:
        own = BUSY.votes.task[BUSY.votes.annotator == check.annotator]
        assert check.task in own[:10] if check.purpose == Purpose.REPEAT else check.task not in own


def test_experts_supply_the_controls_and_get_none():
    snapshot = with_votes(BUSY, unanimous(range(70, 90), annotators=[4]), expert=True)
    checks = plan_for(snapshot).checks
    assert {check.annotator for check in checks} == {0, 1, 2, 3}
    controls = {check.task for check in checks if check.purpose == Purpose.CONTROL}
    assert controls and controls <= set(range(70, 90))


def test_a_check_lasts_until_it_is_answered_and_the_next_does_not_follow_at_once():
    plan, state = run_once(BUSY)
    assert [check.number for check in plan.checks] == [1, 2, 3, 4]
    state = State.model_validate_json(state.model_dump_json())
    assert plan_for(BUSY, state=state).checks == plan.checks
    assert plan_for(replace(BUSY, answered_checks=frozenset({1})), state=state).checks == plan.checks[1:]


@pytest.mark.parametrize(
    ("snapshot", "options"),
    [
        (replace(BUSY, can_check=False), {}),
        (BUSY, {"check_rate": 0}),
        (BUSY, {"now": 1000.0}),
        (BUSY, {"budget": 150}),
        (with_flag(BUSY, "deleted", range(60, 100)), {}),
    ],
    ids=["impossible", "turned off", "nobody at work", "tight budget", "nothing left to do"],
)
def test_no_checks(snapshot, options):
    assert plan_for(snapshot, **options).checks == ()
