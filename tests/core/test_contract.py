"""What every method must do, with choices and with numbers."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pytest

from label_studio_quorum.core.methods import audit_report, decide, learn, trust_report
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Source
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.datasets.folder import RecordedVotes
from label_studio_quorum.recipe import PRESETS
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.papers.stepping import slope
from tests.core.projects import TEAM, clusters, keep_votes, names

TASKS = 70
METHODS = {
    **{method: {"method": method} for method in ("quorum", *PRESETS)},
    "hantke in full": {"method": "tdal", "agreement_level": 1.5, "upsampling": "random", "self_training": True},
    "medium certainty": {"method": "dal", "order": "medium_certain"},
    "stream al": {"method": "al", "scenario": "stream", "ask_below": 0.5},
    "stream ssal": {"method": "ssal", "scenario": "stream"},
}
MAY_PARK = ("self_training", "stream al", "stream ssal")

pytestmark = pytest.mark.parametrize("method", METHODS)


@dataclass(frozen=True)
class Project:
    labels: tuple[str, ...]
    """The last is on offer only where a test says so."""
    truth: np.ndarray
    features: Features
    values: np.ndarray | None = None
    tolerance: int = 0

    def run(self, method, voters, seed=0, spare_label=False, model=True, **keys):
        labels, features = self.labels if spare_label else self.labels[:-1], self.features if model else None
        return replay(labels, TASKS, features, voters, Settings(**METHODS[method], **keys), seed)

    def team(self, kinds=TEAM):
        return Crowd(kinds, self.truth, len(self.labels) - 1, 0, values=self.values)

    def recording(self):
        crowd = self.team(TEAM + TEAM)
        rows = [(task, person, crowd.answer(person, task)) for task in range(TASKS) for person in range(10)]
        task, person, label = np.array(rows).T
        number = None if self.values is None else self.values[label]
        return RecordedVotes(self.labels[:-1], crowd.names, task, person, label, number)


PROJECTS = {
    "choices": Project(names(4), *clusters(TASKS, 3, distance=4.0)),
    "numbers": Project((*map(str, range(21)), "30"), *slope(TASKS, 21), np.arange(21.0), tolerance=2),
}


@pytest.fixture(params=PROJECTS)
def project(request):
    return PROJECTS[request.param]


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


def test_it_ends_with_good_labels_and_a_seed_repeats(method, project):
    done, settings = project.run(method, project.team()), Settings(**METHODS[method])
    assert_finished(method, done)
    assert np.mean(np.abs(done.plan.label - project.truth) <= project.tolerance) > 0.6
    assert_same(done, project.run(method, project.team()))
    assert not np.array_equal(done.votes.task, project.run(method, project.team(), seed=1).votes.task)
    assert sum(trust.votes for trust in trust_report(done.snapshot, done.model, settings)) == len(done.votes)
    assert audit_report(done.snapshot, done.model, done.state, settings).errors == 0


def test_votes_that_were_not_bought_change_nothing(method, project):
    votes = project.recording()
    done = project.run(method, votes)
    bought = np.isin(votes.task * 10 + votes.annotator, done.votes.task * 10 + done.votes.annotator)
    assert not bought.all()
    assert_same(
        done,
        project.run(method, replace(votes, label=np.where(bought, votes.label, (votes.label + 1) % len(votes.labels)))),
    )


def test_the_truth_reaches_it_only_through_the_answers(method, project):
    done = project.run(method, crowd := project.team())
    given = defaultdict(list)
    for person, task, label in zip(done.votes.annotator, done.votes.task, done.votes.label, strict=True):
        given[person, task].append(label)
    crowd.truth, crowd.answer = None, lambda person, task, *_: given[person, task].pop(0)
    assert_same(done, project.run(method, crowd))


def test_it_copes_with_one_annotator(method, project):
    done = project.run(method, project.team(["careful"]))
    assert_finished(method, done)
    assert np.bincount(done.votes.task[on_task(done.votes)]).max() == 1


def test_it_copes_with_a_label_that_nobody_chose(method, project):
    done = project.run(method, project.team(), spare_label=True)
    assert_finished(method, done)
    assert len(project.labels) - 1 not in done.plan.label


def test_it_copes_when_everyone_gives_the_same_label(method, project):
    assert_finished(method, project.run(method, project.team(["constant"])))


def test_without_features_people_label_everything(method, project):
    assert Source.GUESS not in project.run(method, project.team(), model=False).plan.source


def test_it_ends_when_recorded_votes_run_out(method, project):
    votes = project.recording()
    few = (votes.annotator == votes.task % 10) & (votes.task % 3 > 0)
    done = project.run(
        method, replace(votes, task=votes.task[few], annotator=votes.annotator[few], label=votes.label[few])
    )
    assert len(done.plan.queue) == 0
    assert 0 < len(done.votes) <= few.sum()


def test_a_budget_parks_the_rest(method, project):
    done = project.run(method, project.team(), budget=15)
    assert (len(done.votes), len(done.plan.queue)) == (15, 0)
    assert np.count_nonzero(done.plan.source == Source.GUESS) >= TASKS - 15


def test_the_models_labels_are_marked(method, project):
    done = project.run(method, project.team())
    unvoted = np.bincount(done.votes.task, minlength=TASKS) == 0
    allowed = Source.MACHINE if method == "quorum" else Source.SELF_TRAINED
    assert set(done.plan.source[unvoted]) <= {Source.GUESS, allowed}
    assert not set(done.plan.source[~unvoted]) & {Source.MACHINE, Source.SELF_TRAINED}


def test_a_task_that_everyone_skipped_waits_for_a_newcomer(method, project):
    settings = Settings(**METHODS[method])
    done = project.run(method, project.team(), model=False)
    others = keep_votes(done.snapshot, done.votes.task != 0)
    snapshot = replace(others, declined=np.array([(0, person) for person in range(len(TEAM))]))
    plan, _ = decide(snapshot, learn(snapshot, settings), done.state, settings, done.votes.time.max())
    assert (plan.source[0], plan.label[0]) == (Source.GUESS, NO_LABEL)
    assert 0 in plan.queue
