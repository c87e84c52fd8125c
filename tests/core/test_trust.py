import numpy as np

from label_studio_quorum.core.learn import learn
from label_studio_quorum.core.snapshot import Purpose, Source
from label_studio_quorum.core.trust import Signal, trust_report
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, plan_for, project, run_once, unanimous, with_votes, written


def report(snapshot, **settings):
    return trust_report(snapshot, learn(snapshot, Settings(**settings)), Settings(**settings))


def clicks(tasks, annotator=3):
    """Right on exactly one task in four."""
    return [(task, annotator, task // 4 % 4) for task in tasks]


def test_each_signal_is_counted_on_its_own():
    snapshot = project(20, [*unanimous(range(20)), (0, 3, 0), (1, 3, 1), (2, 3, 2), (3, 3, 0), (4, 3, 4)], labels=5)
    snapshot = with_votes(snapshot, [(0, 3, 0), (1, 3, 2)], purpose=Purpose.REPEAT)
    snapshot = with_votes(snapshot, [(8, 3, 0), (9, 3, 1), (10, 3, 0)], purpose=Purpose.CONTROL)
    *_, trust, idle = report(snapshot, decoy_labels=["label 4"])
    assert (trust.repeats, trust.controls, trust.agreement) == (Signal(0.5, 2), Signal(0.5, 4), Signal(0.75, 4))
    assert trust.votes == 10
    assert (idle.agreement, idle.votes, idle.carries_weight) == (Signal(None, 0), 0, True)


def test_nobody_earns_trust_from_their_own_votes():
    busy, idle = report(project(300, unanimous(range(300), annotators=[0]), annotators=2))
    assert abs(busy.score - idle.score) < 1
    assert busy.agreement.count == 0


def test_repeats_alone_move_trust():
    snapshot = project(32, unanimous(range(32), annotators=[0]), annotators=1)
    steady = with_votes(snapshot, unanimous(range(32), annotators=[0]), purpose=Purpose.REPEAT)
    erratic = with_votes(snapshot, clicks(range(32), annotator=0), purpose=Purpose.REPEAT)
    assert report(steady)[0].score > 80
    assert not report(erratic)[0].carries_weight


def test_decoys_alone_sink_trust():
    snapshot = project(20, unanimous(range(20), annotators=[0]), annotators=1)
    assert not report(snapshot, decoy_labels=["label 3"])[0].carries_weight


def test_a_random_clicker_settles_nothing_and_uses_up_no_votes():
    snapshot = project(50, [*unanimous(range(48)), *clicks(range(50))])
    trust = report(snapshot)
    assert trust[3].score < 20 < 85 < trust[0].score
    assert not trust[3].carries_weight
    assert sorted(plan_for(snapshot, max_votes=1, agreement=0.5).queue) == [48, 49]


def test_one_constant_answer_carries_no_weight():
    assert not report(project(40, [*unanimous(range(40)), *((task, 3, 2) for task in range(40))]))[3].carries_weight


def test_recent_work_counts_more():
    good, bad = unanimous(range(32), annotators=[3]), clicks(range(32, 64))
    tiring, waking = (report(project(64, unanimous(range(64)) + rows))[3] for rows in (good + bad, bad + good))
    assert tiring.score < 25 < 75 < waking.score


def test_a_fall_in_trust_reopens_what_rested_on_it():
    snapshot = project(100, [*unanimous(range(80)), *unanimous([*range(40), 99], annotators=[3])])
    plan, state = run_once(snapshot)
    assert plan.source[99] == Source.AGREED
    failing = with_votes(written(snapshot, plan), clicks(range(40, 80)), purpose=Purpose.CONTROL)
    assert 99 in plan_for(failing, state=state).queue


def test_tasks_that_split_everyone_mark_nobody_down():
    rng = np.random.default_rng(0)
    split = [(task, a, label) for task in range(60, 100) for a, label in enumerate(rng.permutation([0, 1, 2]))]
    hard_only = [(task, 3, rng.integers(3)) for task in range(60, 100)]
    rows = rng.permutation([*unanimous(range(60)), *split, *hard_only])
    assert all(trust.carries_weight for trust in report(project(100, rows)))


def test_being_dealt_one_label_marks_nobody_down():
    rows = [*unanimous(range(40)), *((task, 3, 1) for task in range(40, 200))]
    assert report(project(200, rows))[3].score > 55


def test_a_late_clicker_does_not_close_tasks_that_the_model_is_sure_of():
    truth, features = clusters(200, 4)
    taught = [(task, annotator, truth[task]) for task in range(60) for annotator in (0, 1)]
    # One lucky click among misses, too few to be written off.
    clicks = [(task, 4, (truth[task] + (task > 100)) % 4) for task in range(100, 108)]
    plan, _ = run_once(project(200, taught + clicks, features=features))
    assert 100 in plan.queue


def test_a_run_of_one_answer_counts_only_where_quorum_dealt_the_tasks():
    rows = [*unanimous(range(100)), *((task, 3, 0) for task in range(12))]
    dealt, earlier = (report(project(100, rows, started=started))[3] for started in (-np.inf, np.inf))
    assert dealt.score < earlier.score / 2


def test_having_worked_through_tasks_sorted_by_label_marks_nobody_down():
    truth, features = clusters(400, 4, distance=1.0)
    rows = [(task, place % 2, truth[task]) for place, task in enumerate(np.argsort(truth))]
    assert min(each.score for each in report(project(400, rows, annotators=2, features=features, started=1.0))) > 55


def test_the_score_allows_for_tasks_on_which_others_slip_too():
    def slips(task, annotator):
        """Annotator 5 has only the first 60 tasks, and there everyone is wrong one time in three."""
        return (task, annotator, (task + (task < 60 and (task + annotator) % 3 == 0) * (1 + annotator // 3)) % 4)

    tasks = np.random.default_rng(0).permutation(300)
    rows = [slips(task, annotator) for task in tasks for annotator in range(6) if annotator < 5 or task < 60]
    snapshot = project(300, rows, annotators=6)
    *others, specialist = report(snapshot)
    assert learn(snapshot, Settings()).annotators.trust(np.array([5]))[0] < 0.65
    assert specialist.score > max(each.score for each in others) - 10
