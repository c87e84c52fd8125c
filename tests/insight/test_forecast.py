"""Forecasts, held against what a replay then spends."""

import numpy as np
import pytest

from label_studio_quorum.core.methods import decide
from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.replay.report import moment_of
from label_studio_quorum.settings import Settings
from tests.core.projects import TEAM, project, unanimous
from tests.insight.moments import decided, examined

TASKS = 200


def replayed(numeric=False, **settings):
    """The moment after 250 votes, and the last."""
    labels, chosen, midway = 21 if numeric else 5, Settings(**settings), []
    truth = np.random.default_rng(0).integers(labels, size=TASKS)
    crowd = Crowd(TEAM, truth, labels, 0, values=np.arange(float(labels)) if numeric else None)

    def watch(run):
        if not midway and len(run.votes) >= 250:
            midway.append(moment_of(run, chosen))

    run = replay(tuple(map(str, range(labels))), TASKS, None, crowd, chosen, 0, watch=watch)
    return midway[0], moment_of(run, chosen)


@pytest.mark.parametrize("options", [{}, {"numeric": True}, {"method": "dal"}, {"method": "al"}], ids=str)
def test_the_votes_needed_come_near_to_those_then_spent(options):
    midway, end = replayed(**options)
    foreseen = len(midway.snapshot.votes) + examined(midway)[0].forecast.votes_needed
    assert foreseen == pytest.approx(len(end.snapshot.votes), rel=0.3)
    assert examined(end)[0].forecast.votes_needed == 0


def test_a_higher_agreement_costs_more_errs_less_and_reopens_what_decide_would():
    _, end = replayed()
    outcomes = {outcome.level: outcome for outcome in examined(end)[0].forecast.outcomes}

    assert outcomes[0.8].votes == outcomes[0.9].votes == 0 < outcomes[0.95].votes < outcomes[0.99].votes
    assert outcomes[0.9].wrong > outcomes[0.95].wrong > outcomes[0.99].wrong
    assert outcomes[0.9].unresolved == np.count_nonzero(end.plan.source == Source.UNRESOLVED)
    plan, _ = decide(end.snapshot, end.model, end.state, Settings(agreement=0.98), end.snapshot.votes.time[-1])
    assert outcomes[0.98].reopened == pytest.approx(len(plan.queue), rel=0.15)


def test_on_a_scale_too_the_preview_reopens_what_decide_would():
    _, end = replayed(numeric=True)
    outcomes = {outcome.level: outcome for outcome in examined(end)[0].forecast.outcomes}
    plan, _ = decide(end.snapshot, end.model, end.state, Settings(agreement=0.95), end.snapshot.votes.time[-1])
    assert outcomes[0.95].reopened == pytest.approx(len(plan.queue), rel=0.15)
    assert len(plan.queue) > 10


def test_a_budget_takes_the_place_of_the_preview():
    found = examined(decided(project(100, unanimous(range(10))), budget=50))[0].forecast
    assert (found.votes_needed, found.outcomes) == (20, ())


@pytest.mark.parametrize("method", ["quorum", "tdal", "ssal"])
@pytest.mark.parametrize("tasks", [0, 30])
def test_a_project_with_no_votes_has_figures(method, tasks):
    findings, table = examined(decided(project(tasks, annotators=0), method=method))
    assert tasks <= findings.forecast.votes_needed <= 6 * tasks
    assert (findings.annotators, findings.learning, findings.agreement.alpha) == ((), None, None)
    assert len(table.listed("open")) + len(table.listed("parked")) == tasks
