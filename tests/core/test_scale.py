import numpy as np
import pytest

from label_studio_quorum.core.estimates import estimate, label_of
from label_studio_quorum.core.scale import _scale, alike, best_label, chance_of


def scale(values, tolerance=None):
    return _scale(tuple(map(str, values)), tolerance)


def estimated(on, tasks):
    """`tasks` holds each task's votes, as pairs of a label and a weight."""
    task = np.repeat(np.arange(len(tasks)), [len(votes) for votes in tasks])
    label, weight = np.array([vote for votes in tasks for vote in votes]).T
    flat = np.full((len(tasks), len(on.values)), 1 / len(on.values))
    return estimate(on, flat, task, label.astype(np.int64), weight)


@pytest.mark.parametrize(
    ("values", "tolerance"), [(range(1, 4), 0.2), (range(1, 6), 1), (range(101), 10), ([*range(100), 10**6], 10)]
)
def test_the_usual_tolerance(values, tolerance):
    assert scale(values).tolerance == pytest.approx(tolerance)


def test_closeness_and_its_chance():
    stars, belief = scale(range(1, 6)), np.array([[0.1, 0.2, 0.3, 0.4, 0.0]])
    assert alike(stars, np.array([0, 0, 4]), np.array([1, 2, -1])).tolist() == [True, False, False]
    assert best_label(stars, belief).tolist() == [2]
    assert chance_of(stars, belief, np.array([2])) == pytest.approx([0.9])
    assert (best_label(None, belief), chance_of(None, belief, np.array([2]))) == (3, pytest.approx([0.3]))


def test_trust_weighs_and_a_stray_vote_pulls_little():
    tight = [[(number, 1), (number + 2, 1)] for number in range(90)]
    found = estimated(scale(range(101)), [[(40, 3), (48, 1)], [(20, 1), (21, 1), (22, 1), (100, 1)], *tight])
    assert found.number[0] == pytest.approx(42, abs=0.3)
    assert 21 < found.number[1] < 33  # Their mean is 41.
    assert found.error[1] > 2 * found.error[2]
    assert found.distribution(scale(range(101))).sum(axis=1) == pytest.approx(1)


def test_votes_with_no_overlap_are_not_taken_to_be_precise():
    stars = scale(range(1, 8))
    found = estimated(stars, [[(label, 1)] for label in (1, 3, 5)])
    assert chance_of(stars, found.distribution(stars), stars.nearest(found.number)).max() < 0.8


def test_a_label_stays_within_its_votes():
    numbers, task, label = np.array([55.0, 55.0, 55.2]), np.array([0, 0, 1, 1]), np.array([80, 80, 50, 70])
    assert label_of(scale(range(101)), numbers, task, label).tolist() == [80, 55, 55]
