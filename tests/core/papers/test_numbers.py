"""The papers' methods on a scale from 0 to 100, whose tolerance is 10."""

from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.papers.selection import certainty
from label_studio_quorum.core.papers.trustability import marks
from label_studio_quorum.core.scale import alike, best_label, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.loop import replay
from label_studio_quorum.settings import Settings
from tests.core.papers.stepping import slope
from tests.core.projects import plan_for, project, with_votes

POINTS = tuple(map(str, range(101)))


def rated(*tasks, **options):
    """Each task is a list of numbers, given by annotators 0, 1, 2 and so on."""
    rows = [(task, person, number) for task, numbers in enumerate(tasks) for person, number in enumerate(numbers)]
    return replace(project(len(tasks), rows, annotators=9, **options), labels=POINTS, numeric=True)


SCALE = scale_of(rated(), Settings())


def test_a_fixed_number_of_votes_closes_on_their_median():
    plan = plan_for(rated([90, 20, 24], [10, 50, 54, 100], [0, 0, 80, 80], [7], []), method="al")
    assert plan.label.tolist() == [24, 52, 40, 7, NO_LABEL]
    assert plan.source.tolist() == [Source.AGREED, Source.AGREED, Source.UNRESOLVED, Source.GUESS, Source.GUESS]
    assert plan.confidence[:4] == pytest.approx([2 / 3, 1 / 2, 0, 1])


def test_agreement_is_the_weight_within_the_tolerance_of_the_median():
    snapshot = rated([20, 40], [20, 42], [20, 60, 68])
    assert plan_for(snapshot, method="dal").queue.tolist() == [1]
    assert plan_for(snapshot, method="dal", tolerance=5).queue.tolist() == [0, 1, 2]


def test_trust_moves_the_median():
    # Annotator 1 strays on three tasks, which leaves a weight of 0.7. The sides of 10 and 90 then differ by 1 and 0.7.
    snapshot = with_votes(rated(*[[50, 0]] * 3, []), [(3, 1, 10), (3, 2, 90)])
    assert plan_for(snapshot, method="tdal").label[3] == 90
    assert plan_for(snapshot, method="dal").label[3] == 50


def test_an_experts_number_is_final():
    plan = plan_for(with_votes(rated([10, 12, 14]), [(0, 5, 80)], expert=True), method="al")
    assert (plan.label[0], plan.source[0], plan.confidence[0]) == (80, Source.EXPERT, 1)


def test_equations_6_and_7_go_by_closeness():
    # The earlier votes' middles on the first task are 20, then 20 to 60, then 45, then 45 to 60.
    snapshot = with_votes(rated([20, 60, 45, 90, 70], [5, 15]), [(0, 0, 30), (0, 1, 49)], Purpose.REPEAT)
    found = marks(with_votes(snapshot, [(1, 4, 26)], Purpose.CONTROL).votes, np.ones(101, dtype=bool), SCALE)
    assert found.accuracy.tolist() == [0, -1, 1, -1, 1, 0, 1, 0, 0, -1]
    assert found.consistency.tolist() == [0] * 7 + [1, -1, 0]


@pytest.mark.parametrize(("noise", "least"), [(0.1, 0.8), (0.3, 0.4), (100, 0.1)])
def test_the_regressor_is_about_as_sure_as_it_is_right(noise, least):
    truth, features = slope(900, 101, noise)
    snapshot = rated(*([number] for number in truth[:300]), *[[]] * 600, features=features)
    opinion = learn(snapshot, Settings(method="al")).opinion(np.arange(900))
    right = alike(SCALE, best_label(SCALE, opinion), truth).mean()
    assert right > least
    assert certainty(opinion, "margin", SCALE).mean() == pytest.approx(right, abs=0.1)


def test_two_examples_give_no_certainty():
    snapshot = rated([40], [41], [], features=slope(3, 101)[1])
    settings = Settings(method="ssal")
    assert decide(snapshot, learn(snapshot, settings), State(), settings, 0.0)[0].confidence[2] < 0.7


@pytest.mark.parametrize(("noise", "labels"), [(0.02, True), (100, False)])
def test_self_training_needs_features_that_predict(noise, labels):
    truth, features = slope(300, 101, noise)
    crowd = Crowd(["careful"] * 3, truth, 101, 0, values=np.arange(101.0))
    plan = replay(POINTS, 300, features, crowd, Settings(method="ssal", self_train_above=0.8), 0).plan
    machine = plan.source == Source.SELF_TRAINED
    assert machine.any() == labels
    assert np.sum(alike(SCALE, plan.label, truth)[machine]) >= 0.8 * machine.sum()
