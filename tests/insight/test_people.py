"""Weights, confusions and flags."""

from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.snapshot import NO_LABEL, Purpose
from label_studio_quorum.insight.flags import speed_flag
from label_studio_quorum.insight.people import Timings
from label_studio_quorum.insight.weights import weigh
from tests.core.projects import project, unanimous, with_votes
from tests.insight.moments import decided, examined, flags_of

METHODS = ["quorum", "dal", "tdal"]


def mixed_team(labels=4, numeric=False):
    """Three who know, one who clicks at random, and one who always gives the first label."""
    rng = np.random.default_rng(0)
    rows = [
        (task, annotator, label)
        for task, truth in enumerate(rng.integers(labels, size=80))
        for annotator, label in enumerate((truth, truth, truth, rng.integers(labels), 0))
    ]
    return replace(project(80, rows, labels), labels=tuple(map(str, range(labels))), numeric=numeric)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("labels", "numeric"), [(4, False), (101, True)])
def test_a_flag_says_what_is_wrong_and_spares_the_careful(method, labels, numeric):
    findings, _ = examined(decided(mixed_team(labels, numeric), method=method))

    assert flags_of(findings) == {3: ["random"], 4: ["one_answer"]}
    [constant] = [person for person in findings.annotators if person.number == 4]
    assert constant.flags[0].reason == "40 of their last 40 answers were “0”."
    assert {cell.answer for cell in constant.confusions} == {"0 to 9" if numeric else "0"}
    assert findings.agreement.alpha < 0.6 < 0.99 < findings.agreement.alpha_unflagged


@pytest.mark.parametrize("method", METHODS)
def test_a_run_of_one_label_is_no_flag_where_everyone_gets_it(method):
    rare = [(task, annotator, int(task % 25 == 0)) for task in range(100) for annotator in range(3)]
    alone = [(task, task % 3, int(task < 60)) for task in range(200)]
    for rows in (rare, alone):
        assert flags_of(examined(decided(project(200, rows, 2, 3), method=method))[0]) == {}


def test_weights_follow_trust_and_a_check_has_none():
    snapshot = with_votes(mixed_team(), [(0, 0, 1)], Purpose.REPEAT)
    votes, weight = snapshot.votes, weigh(decided(snapshot)).weight
    assert np.median(weight[votes.annotator < 3]) == pytest.approx(1, abs=0.05)
    assert weight[votes.annotator >= 3].mean() < 0.15
    assert weight[-1] == 0


def test_a_papers_weights_are_those_that_its_consensus_used():
    moment = decided(mixed_team(), method="tdal")
    votes, weight = moment.snapshot.votes, weigh(moment).weight
    share = np.bincount(votes.task, weight * (votes.label == moment.plan.label[votes.task]))
    assert share / np.bincount(votes.task, weight) == pytest.approx(moment.plan.confidence)


@pytest.mark.parametrize("method", METHODS)
def test_nobody_is_compared_with_their_own_vote(method):
    snapshot = with_votes(project(50, [*unanimous(range(40)), (40, 0, 1), (41, 0, 1), (41, 1, 2)]), [(42, 0, 1)])
    snapshot = with_votes(snapshot, [(42, 4, 3)], expert=True)
    assert weigh(decided(snapshot, method=method)).others[-5:].tolist() == [NO_LABEL, 2, 1, 3, 1]


def test_confusions_show_a_persons_habit_and_work_includes_checks():
    swaps = [(task, 3, 2 if task % 4 == 1 else task % 4) for task in range(40)]
    snapshot = with_votes(project(40, [*unanimous(range(40)), *swaps]), [(0, 3, 0), (4, 3, 0)], Purpose.REPEAT)

    people = {person.number: person for person in examined(decided(snapshot))[0].annotators}

    mistakes = [cell for cell in people[3].confusions if cell.others != cell.answer]
    assert [(cell.others, cell.answer, cell.count, cell.of) for cell in mistakes] == [("label 1", "label 2", 10, 10)]
    assert (people[3].votes, people[3].votes_by_purpose["repeat"]) == (42, 2)
    assert 4 not in people
    assert all(person.low <= person.trust <= person.high for person in people.values())


def test_trust_is_less_certain_for_a_newcomer():
    findings, _ = examined(decided(project(60, [*unanimous(range(60)), (0, 3, 0)])))
    width = {person.number: person.high - person.low for person in findings.annotators}
    assert width[3] > 2 * width[0]


def test_haste_is_judged_only_on_measured_clips_and_timed_answers():
    clips = np.full(20, 5.0)
    assert "20 of their last 20" in speed_flag(np.full(20, 1.0), clips).reason
    assert speed_flag(np.tile([1.0, 6.0], 10), clips) is None
    assert speed_flag(np.zeros(20), clips) is None
    assert speed_flag(np.full(20, 1.0), np.where(np.arange(20) < 5, 5.0, np.nan)) is None


def test_hours_saved_ignore_a_tab_that_was_left_open():
    moment = decided(project(40, [*unanimous(range(20), range(5)), *unanimous(range(20, 40), (0, 1))]))
    seconds = np.append(np.full(139, 18.0), 86_400)
    timings = Timings(moment.snapshot.votes.annotator, seconds, np.full(140, np.nan))
    findings, _ = examined(moment, timings=timings)
    assert (findings.savings.votes, findings.savings.votes_at_fixed_overlap) == (140, 200)
    assert findings.hours_saved == pytest.approx(60 * 18 / 3600)
