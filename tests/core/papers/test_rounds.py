from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.papers.progress import unpack
from label_studio_quorum.core.papers.rounds import STRAGGLER_SECONDS
from label_studio_quorum.core.papers.selection import certainty
from label_studio_quorum.core.snapshot import Source
from tests.core.papers.stepping import Live
from tests.core.projects import plan_for, project, with_flag, with_votes

SIZES = {"start_size": 30, "round_size": 10, "agreement_level": 1}
STREAM = {"method": "ssal", "scenario": "stream", **SIZES}


def ranked(live, tasks, kind="margin"):
    return tasks[np.argsort(certainty(live.model.opinion(tasks), kind))]


def test_a_start_and_then_rounds_until_the_pool_is_empty():
    live = Live(65, method="al", **SIZES)
    assert live.work() == [30, 10, 10, 10, 5]
    assert live.trainings == 5
    assert live.plan.label.tolist() == live.truth[:65].tolist()


@pytest.mark.parametrize(("order", "places"), [("least_certain", slice(0, 10)), ("medium_certain", slice(20, 30))])
def test_a_round_takes_its_part_of_the_ranking(order, places):
    live = Live(80, method="al", order=order, **SIZES)
    live.work(1)
    assert set(live.plan.queue) == set(ranked(live, live.having(Source.GUESS))[places])


def test_a_threshold_asks_for_all_below_it_and_parks_the_rest():
    live = Live(200, method="al", start_size=30, agreement_level=1, certainty="probability", ask_below=0.7)
    live.work(1)
    pool = live.having(Source.GUESS)
    assert set(live.plan.queue) == set(pool[live.model.opinion(pool).max(axis=1) <= 0.7])
    live.work()
    assert live.model.opinion(live.having(Source.GUESS)).max(axis=1).min() > 0.7


def test_a_round_waits_for_a_model_that_has_seen_the_last():
    live = Live(80, method="al", **SIZES)
    live.work(1)
    live.answer(live.plan.queue)
    assert len(live.decide().queue) == len(live.decide().queue) == 0
    assert len(live.settle()) == 10


def test_ssal_retrains_before_it_labels_and_again_after():
    live = Live(200, method="ssal", self_train_size=15, **SIZES)
    live.work(1)
    live.answer(live.plan.queue)
    assert Source.SELF_TRAINED not in live.decide().source
    live.restart()
    surest = ranked(live, live.having(Source.GUESS), "probability")[-15:]
    assert len(live.decide().queue) == 0
    assert set(live.having(Source.SELF_TRAINED)) == set(surest)
    assert len(live.settle()) == 10
    assert live.model.examples.sum() == 30 + 10 + 15


def test_self_training_asks_for_the_start_alone():
    live = Live(200, distance=6.0, method="self_training", self_train_above=0.8, **SIZES)
    assert live.work() == [30]
    labelled = live.having(Source.SELF_TRAINED)
    assert len(labelled) > 150
    assert np.mean(live.plan.label[labelled] == live.truth[labelled]) > 0.97


def test_a_vote_or_another_method_takes_a_self_trained_label_back():
    live = Live(100, method="tdal", self_training=True, **SIZES)
    live.work(2)
    first, *rest = live.having(Source.SELF_TRAINED)
    assert len(rest) == 9
    live.answer([first])
    assert live.decide().source[first] == Source.AGREED
    for keys in ({"method": "tdal"}, {"method": "ssal", "auto_label": False}, {}):
        assert Source.SELF_TRAINED not in plan_for(live.snapshot, **keys).source


@pytest.mark.parametrize("keys", [{"method": "ssal", **SIZES, "self_train_size": 5}, {**STREAM, "buffer_seconds": 0}])
def test_a_restart_after_every_decision_changes_nothing(keys):
    steady, killed = Live(90, **keys), Live(90, **keys)
    steady.work()
    for _ in range(40):
        killed.restart()
        killed.answer(killed.decide().queue)
    assert killed.snapshot.votes.task.tolist() == steady.snapshot.votes.task.tolist()
    assert killed.plan.source.tolist() == steady.plan.source.tolist()


def test_a_round_limit_parks_the_rest_and_a_higher_one_goes_on():
    live = Live(100, method="al", max_rounds=2, **SIZES)
    assert live.work() == [30, 10, 10]
    live.set(method="al", max_rounds=3, **SIZES)
    assert live.work() == [10]


def test_rounds_stop_once_the_model_has_converged():
    easy, hard = (Live(150, distance, method="al", converged_below=0.02, **SIZES) for distance in (12.0, 1.0))
    assert easy.work() == [30, 10, 10]
    assert len(hard.work()) > 6


def test_a_stream_waits_for_a_full_buffer_and_routes_it_three_ways():
    live = Live(12, **STREAM)
    assert live.work() == [12]
    live.import_tasks(18 + 15)
    assert live.work() == [18]
    live.import_tasks(5)
    assert live.work() == [10]
    assert (len(live.having(Source.SELF_TRAINED)), len(live.having(Source.GUESS))) == (2, 8)

    aside = live.having(Source.GUESS)
    live.import_tasks(3)
    assert live.work() == []
    live.now += live.settings.buffer_seconds
    assert live.work() == [3]
    assert live.having(Source.GUESS).tolist() == aside.tolist()
    live.set(method="ssal", **SIZES)
    assert live.work() == [8]


def test_a_stream_with_a_threshold_buffers_only_the_doubtful():
    live = Live(300, method="al", scenario="stream", certainty="probability", ask_below=0.6, **SIZES)
    live.work(1)
    aside = unpack(live.state.rounds.aside)
    assert len(live.plan.queue) == 10
    assert live.model.opinion(live.plan.queue).max() <= 0.6 < live.model.opinion(aside).max(axis=1).min()
    assert 10 + len(aside) < 270


def test_a_task_without_features_goes_to_people_and_is_never_set_aside():
    live = Live(30, **STREAM)
    live.work()
    live.import_tasks(25, known=False)
    assert sorted(live.settle()) == list(range(30, 55))
    live.snapshot = replace(live.snapshot, features=replace(live.snapshot.features, known=np.ones(55, bool)))
    assert len(live.settle()) == 10


def test_a_round_does_not_wait_long_for_someone_who_has_gone():
    live = Live(80, method="dal", start_size=30, round_size=10)
    first = live.settle()
    live.answer(first)
    live.answer(first[1:], annotator=1)
    assert live.settle().tolist() == [first[0]]
    live.now += 2 * STRAGGLER_SECONDS
    assert (len(live.settle()), live.plan.queue[0]) == (11, first[0])


def test_tasks_that_someone_skipped_stay_open_and_make_no_round():
    live = Live(32, method="al", **SIZES)
    start = live.settle()
    live.answer(start[:15])
    live.answer(start[15:], annotator=1)
    skipped = live.settle()
    live.snapshot = replace(live.snapshot, declined=np.column_stack([skipped, [1, 1]]))
    live.now += 2 * STRAGGLER_SECONDS
    assert set(live.settle()) == set(skipped)


def test_earlier_work_counts_towards_the_start_when_the_method_changes():
    live = Live(100)
    live.answer(range(25))
    live.settle()
    live.set(method="al", **SIZES)
    assert live.work(2) == [5, 10]
    live.set()
    assert len(live.settle()) > 50
    assert live.state.rounds is None


def test_fixed_and_dynamic_numbers_of_votes():
    rows = [
        (0, 0, 1),
        (0, 1, 1),
        (1, 0, 1),
        (1, 1, 2),
        (2, 0, 1),
        (2, 1, 2),
        (2, 2, 2),
        (3, 0, 1),
        (3, 1, 2),
        (3, 2, 3),
    ]
    agreed, unresolved, guess = Source.AGREED, Source.UNRESOLVED, Source.GUESS
    assert plan_for(project(4, rows), method="al").source.tolist() == [guess, guess, agreed, unresolved]
    assert plan_for(project(4, rows), method="dal").source.tolist() == [agreed, guess, agreed, guess]
    assert plan_for(project(4, rows), method="dal", min_votes=3, max_votes=3).source.tolist() == [
        guess,
        guess,
        agreed,
        unresolved,
    ]


def test_experts_are_final_and_finished_tasks_stay_closed():
    snapshot = with_votes(project(4, [(0, 0, 1), (0, 1, 1), (1, 0, 2), (2, 0, 2)]), [(0, 2, 3)], expert=True)
    snapshot = with_flag(with_flag(snapshot, "finished_before", [1]), "deleted", [3])
    plan = plan_for(snapshot, method="dal")
    assert (plan.source[0], plan.label[0], plan.source[1]) == (Source.EXPERT, 3, Source.UNRESOLVED)
    assert plan.queue.tolist() == [2]
    assert plan_for(snapshot, method="dal", review_existing=True).queue.tolist() == [1, 2]
