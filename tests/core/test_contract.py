"""What every method must do."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.methods import audit_report, trust_report
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.recipe import PRESETS
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.folder import RecordedVotes
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.projects import TEAM, clusters, names

TASKS = 70
TRUTH, FEATURES = clusters(TASKS, 3, distance=4.0)
METHODS = {
    **{method: {"method": method} for method in ("quorum", *PRESETS)},
    "hantke in full": {"method": "tdal", "agreement_level": 1.5, "upsampling": "random", "self_training": True},
    "medium certainty": {"method": "dal", "order": "medium_certain"},
    "stream al": {"method": "al", "scenario": "stream", "ask_below": 0.5},
    "stream ssal": {"method": "ssal", "scenario": "stream"},
}
MAY_PARK = ("self_training", "stream al", "stream ssal")

pytestmark = pytest.mark.parametrize("method", METHODS)


def run(method, voters, seed=0, labels=3, features=FEATURES, **keys):
    return replay(names(labels), TASKS, features, voters, Settings(**METHODS[method], **keys), seed)


def team(kinds=TEAM):
    return Crowd(kinds, TRUTH, 3, 0)


def recording():
    crowd = team(TEAM + TEAM)
    rows = [(task, person, crowd.answer(person, task)) for task in range(TASKS) for person in range(10)]
    return RecordedVotes(names(3), crowd.names, *np.array(rows).T)


def assert_same(first, second):
    for part in ("task", "annotator", "label", "purpose"):
        assert np.array_equal(getattr(first.votes, part), getattr(second.votes, part))
    for part in ("source", "label", "distribution"):
        assert np.array_equal(getattr(first.plan, part), getattr(second.plan, part))


def assert_finished(method, done):
    assert len(done.plan.queue) == 0
    assert method in MAY_PARK or Source.GUESS not in done.plan.source
    assert NO_LABEL not in done.plan.label
    assert done.plan.distribution.sum(axis=1) == pytest.approx(1)


def test_it_ends_with_good_labels_and_a_seed_repeats(method):
    done, settings = run(method, team()), Settings(**METHODS[method])
    assert_finished(method, done)
    assert np.mean(done.plan.label == TRUTH) > 0.6
    assert_same(done, run(method, team()))
    assert not np.array_equal(done.votes.task, run(method, team(), seed=1).votes.task)
    assert sum(trust.votes for trust in trust_report(done.snapshot, done.model, settings)) == len(done.votes)
    assert audit_report(done.snapshot, done.model, done.state, settings).errors == 0


def test_votes_that_were_not_bought_change_nothing(method):
    votes = recording()
    done = run(method, votes)
    bought = np.isin(votes.task * 10 + votes.annotator, done.votes.task * 10 + done.votes.annotator)
    assert not bought.all()
    assert_same(done, run(method, replace(votes, label=np.where(bought, votes.label, (votes.label + 1) % 3))))


def test_the_truth_reaches_it_only_through_the_answers(method):
    done = run(method, crowd := team())
    given = defaultdict(list)
    for person, task, label in zip(done.votes.annotator, done.votes.task, done.votes.label, strict=True):
        given[person, task].append(label)
    crowd.truth, crowd.answer = None, lambda person, task, *_: given[person, task].pop(0)
    assert_same(done, run(method, crowd))


def test_it_copes_with_one_annotator(method):
    done = run(method, team(["careful"]))
    assert_finished(method, done)
    assert np.bincount(done.votes.task[on_task(done.votes)]).max() == 1


def test_it_copes_with_a_label_that_nobody_chose(method):
    done = run(method, team(), labels=4)
    assert_finished(method, done)
    assert 3 not in done.plan.label


def test_it_copes_when_everyone_gives_the_same_label(method):
    assert_finished(method, run(method, team(["constant"])))


def test_without_features_people_label_everything(method):
    assert Source.GUESS not in run(method, team(), features=None).plan.source


def test_it_ends_when_recorded_votes_run_out(method):
    votes = recording()
    few = (votes.annotator == votes.task % 10) & (votes.task % 3 > 0)
    done = run(
        method, RecordedVotes(votes.labels, votes.annotators, votes.task[few], votes.annotator[few], votes.label[few])
    )
    assert len(done.plan.queue) == 0
    assert 0 < len(done.votes) <= few.sum()


def test_a_budget_parks_the_rest(method):
    done = run(method, team(), budget=15)
    assert (len(done.votes), len(done.plan.queue)) == (15, 0)
    assert np.count_nonzero(done.plan.source == Source.GUESS) >= TASKS - 15


def test_the_models_labels_are_marked(method):
    done = run(method, team())
    unvoted = np.bincount(done.votes.task, minlength=TASKS) == 0
    allowed = Source.MACHINE if method == "quorum" else Source.SELF_TRAINED
    assert set(done.plan.source[unvoted]) <= {Source.GUESS, allowed}
    assert not set(done.plan.source[~unvoted]) & {Source.MACHINE, Source.SELF_TRAINED}
