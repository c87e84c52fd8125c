import numpy as np
import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.crowd import Crowd

TRUTH = np.arange(1500) % 4


def answers(crowd, annotator, **options):
    return np.array([crowd.answer(annotator, task, **options) for task in range(len(TRUTH))])


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [("careful", 0.78, 0.97), ("sloppy", 0.56, 0.64), ("biased", 0.58, 0.74), ("random", 0.21, 0.29)],
)
def test_each_kind_is_as_accurate_as_it_claims(kind, low, high):
    assert low < np.mean(answers(Crowd([kind], TRUTH, 4, seed=0), 0) == TRUTH) < high


def test_a_constant_annotator_gives_one_label():
    assert len(set(answers(Crowd(["constant"], TRUTH, 4, seed=0), 0))) == 1


def test_a_tiring_annotator_turns_careless():
    crowd = Crowd(["tiring"], TRUTH, 4, seed=0, stamina=10)
    assert np.mean(answers(crowd, 0, work_done=9) == TRUTH) > 0.78
    assert np.mean(answers(crowd, 0, work_done=10) == TRUTH) < 0.3


def test_hard_tasks_fool_several_at_once():
    crowd = Crowd(["careful"] * 2, TRUTH, 4, seed=0)
    first, second = answers(crowd, 0) != TRUTH, answers(crowd, 1) != TRUTH
    assert second[first].mean() > 1.4 * second[~first].mean()


def test_answers_follow_from_the_seed_and_not_from_the_order_of_asking():
    one, other = (Crowd(["sloppy"], TRUTH, 4, seed=3) for _ in range(2))
    backwards = [other.answer(0, task) for task in reversed(range(len(TRUTH)))]
    assert answers(one, 0).tolist() == backwards[::-1]


def test_an_unknown_kind_is_refused_with_the_choices():
    with pytest.raises(QuorumError, match="careful, sloppy"):
        Crowd(["lazy"], TRUTH, 4, seed=0)


def test_only_the_careless_pick_a_decoy():
    crowd = Crowd(["careful", "random"], np.arange(300) % 2, labels=3, seed=0, decoys=1)
    assert [{crowd.answer(annotator, task) for task in range(300)} for annotator in (0, 1)] == [{0, 1}, {0, 1, 2}]


def test_accuracy_can_be_set_and_is_lower_on_hard_tasks():
    crowd = Crowd(["careful"], TRUTH, 4, seed=0, accuracy=(0.7, 0.7), only_hard=[0])
    right = answers(crowd, 0) == TRUTH
    assert right.mean() == pytest.approx(0.7, abs=0.03)
    assert right[crowd.takes(0)].mean() < 0.45
