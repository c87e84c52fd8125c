from dataclasses import replace

import numpy as np

from label_studio_quorum.core.schedule import ACTIVE_SECONDS
from label_studio_quorum.core.snapshot import Source
from tests.core.projects import plan_for, project, written

NIGHT = 14 * 3600.0


def test_a_team_of_one_gets_its_label_after_one_vote_until_someone_joins():
    snapshot = project(2, [(0, 0, 3)], annotators=1)
    plan = plan_for(snapshot)
    assert (plan.source[0], plan.label[0], plan.queue.tolist()) == (Source.UNRESOLVED, 3, [1])
    assert 0 in plan_for(replace(written(snapshot, plan), last_active=np.zeros(2))).queue


def test_a_task_that_everyone_declined_waits_for_a_newcomer():
    plan = plan_for(project(2, annotators=2, declined=np.array([[0, 0], [0, 1], [1, 0], [1, 0]])))
    assert (plan.source[0], plan.queue.tolist()) == (Source.GUESS, [0, 1])


def test_a_night_closes_nothing_nor_does_the_first_to_return():
    snapshot = project(3, [(0, 0, 1), (1, 1, 1)], annotators=2)
    assert len(plan_for(snapshot, now=NIGHT).queue) == 3
    assert len(plan_for(replace(snapshot, last_active=np.array([NIGHT, 0.0])), now=NIGHT).queue) == 3


def test_a_task_does_not_hang_on_someone_who_left():
    snapshot = project(1, [(0, 0, 1)], annotators=2)
    assert plan_for(snapshot, now=ACTIVE_SECONDS - 1).source[0] == Source.GUESS
    assert plan_for(snapshot, now=ACTIVE_SECONDS + 1).source[0] == Source.UNRESOLVED


def test_someone_who_missed_an_hour_of_work_is_not_waited_for():
    snapshot = project(100, [(task, 0, task % 4) for task in range(90)], last_active=np.array([5400.0, 0.0]))
    snapshot = replace(snapshot, votes=replace(snapshot.votes, time=np.arange(90) * 60.0))
    assert sorted(plan_for(snapshot, now=5400).queue) == list(range(90, 100))


def test_with_no_known_team_a_doubtful_task_stays_open():
    assert plan_for(project(1, [(0, 0, 1)], last_active=np.array([-np.inf]))).queue.tolist() == [0]
