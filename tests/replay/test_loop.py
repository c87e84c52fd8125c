from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.snapshot import Purpose, Source
from label_studio_quorum.core.trust import trust_report
from label_studio_quorum.datasets.folder import RecordedVotes
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.projects import TEAM, clusters, names


def recording(crowd, tasks):
    rows = [(t, a, crowd.answer(a, t)) for t in range(tasks) for a in range(len(crowd.kinds))]
    return RecordedVotes(names(crowd.labels), crowd.names, *np.array(rows).T)


def majority_accuracy(votes, truth):
    counts = np.zeros((len(truth), len(votes.labels)))
    np.add.at(counts, (votes.task, votes.label), 1)
    top = counts == counts.max(axis=1, keepdims=True)
    return np.mean(top[np.arange(len(truth)), truth] / top.sum(axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_a_mixed_team_beats_five_vote_majority_for_half_the_votes(seed):
    truth, features = clusters(600, 8, seed, distance=2.8)
    crowd = Crowd(TEAM, truth, 8, seed)
    run = replay(names(8), 600, features, crowd, Settings(), seed)
    assert len(run.votes) <= 2.5 * 600
    assert np.mean(run.plan.label == truth) >= majority_accuracy(recording(crowd, 600), truth)
    assert Source.GUESS not in run.plan.source
    assert 0.03 < np.isin(run.votes.purpose, [Purpose.REPEAT, Purpose.CONTROL]).mean() < 0.1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("with_features", [False, True])
def test_a_small_project_finds_its_random_clicker(seed, with_features):
    truth, features = clusters(80, 4, seed)
    run = replay(names(4), 80, features if with_features else None, Crowd(TEAM, truth, 4, seed), Settings(), seed)
    trust = trust_report(run.snapshot, run.model, Settings())
    assert min(trust, key=lambda each: each.score) is trust[4]
    assert all(each.carries_weight for each in trust[:3])
    assert not trust[4].carries_weight


def test_a_team_of_one_votes_once_on_each_task():
    truth, _ = clusters(50, 4)
    run = replay(names(4), 50, None, Crowd(["careful"], truth, 4, 0), Settings(check_rate=0), 0)
    assert sorted(run.votes.task) == list(range(50))
    assert np.array_equal(run.plan.label[run.votes.task], run.votes.label)


@pytest.mark.parametrize("budget", [0, 7, 100, 333])
def test_a_budget_is_spent_exactly(budget):
    truth, features = clusters(100, 4)
    crowd = Crowd(TEAM, truth, 4, 0)
    for voters in (crowd, recording(crowd, 100)):
        assert len(replay(names(4), 100, features, voters, Settings(budget=budget), 0).votes) == budget


def test_a_seed_repeats_and_unbought_votes_change_nothing():
    truth, _ = clusters(60, 4)
    votes = recording(Crowd(TEAM, truth, 4, 0), 60)
    run = replay(names(4), 60, None, votes, Settings(), 1)
    bought = np.isin(votes.task * 5 + votes.annotator, run.votes.task * 5 + run.votes.annotator)
    assert not bought.all()
    other = replay(names(4), 60, None, replace(votes, label=np.where(bought, votes.label, 0)), Settings(), 1)
    assert np.array_equal(run.votes.task, other.votes.task)
    assert np.array_equal(run.plan.distribution, other.plan.distribution)


def test_recorded_votes_run_out_and_a_second_answer_is_a_repeat():
    votes = RecordedVotes(("b",), ("ann", "eve@example.com"), *np.array([(0, 0, 0), (0, 0, 0), (1, 1, 0)]).T)
    run = replay(("a", "b"), 3, None, votes, Settings(experts=["Eve@example.com"]), 0)
    assert run.votes.purpose[run.votes.task == 0].tolist() == [Purpose.ORDINARY, Purpose.REPEAT]
    assert run.plan.source.tolist() == [Source.UNRESOLVED, Source.EXPERT, Source.GUESS]
    assert run.plan.label.tolist() == [1, 1, -1]


@pytest.mark.parametrize("after_votes", [40, 10_000])
def test_a_second_wave_arrives_on_time_or_when_the_work_runs_out(after_votes):
    truth, features = clusters(120, 4)
    arrival, seen = np.repeat([0, after_votes], 60), []
    crowd = Crowd(TEAM, truth, 4, 0)
    run = replay(names(4), 120, features, crowd, Settings(), 0, watch=seen.append, arrival=arrival)
    before = [each for each in seen if len(each.plan.label) == 60]
    assert all(len(each.snapshot.features.values) == 60 and len(each.votes) < after_votes for each in before)
    assert (len(before[-1].plan.queue) > 0) == (after_votes == 40)
    assert Source.GUESS not in run.plan.source
    assert np.mean(run.plan.label == truth) > 0.9


def test_an_annotator_can_be_handed_only_hard_tasks():
    truth, _ = clusters(200, 4)
    crowd = Crowd(["careful"] * 6, truth, 4, 0, only_hard=[0])
    votes = replay(names(4), 200, None, crowd, Settings(check_rate=0), 0).votes
    assert crowd.takes(0)[votes.task[votes.annotator == 0]].mean() == 1
    assert crowd.takes(0)[votes.task[votes.annotator == 1]].mean() < 0.5
