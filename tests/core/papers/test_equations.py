"""Each equation of the two papers, against values worked out by hand."""

from math import log

import numpy as np
import pytest

from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.selection import certainty, for_model, for_people
from label_studio_quorum.core.papers.svm import Sigmoid
from label_studio_quorum.core.papers.trustability import trust_report, trustability
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Source
from label_studio_quorum.settings import Settings
from tests.core.projects import plan_for, project, with_votes

LAST_IS_A_DECOY = np.array([True, True, True, False])


def scores(snapshot, step=10):
    return trustability(snapshot.votes, LAST_IS_A_DECOY, 3, step)[1].tolist()


def test_equations_1_and_2_the_sigmoid():
    # 1 / (1 + exp(-2f + ln 3)) is 1/4 at f = 0, 1/2 where 2f = ln 3, and 3/4 where f = ln 3.
    assert Sigmoid(a=-2, b=log(3))(np.array([0, log(3) / 2, log(3)])) == pytest.approx([1 / 4, 1 / 2, 3 / 4])


def test_platts_fit_meets_his_targets():
    # Three positives at f = 1 aim at 4/5, and one negative at f = -1 at 1/3: A + B = -ln 4 and -A + B = ln 2.
    fitted = Sigmoid.fit(np.array([1.0, 1, 1, -1]), np.array([1.0, 1, 1, 0]), np.ones(4))
    assert (fitted.a, fitted.b) == pytest.approx((-log(8) / 2, -log(2) / 2), abs=1e-2)


def test_equation_3_and_hans_equation_2_the_certainty():
    assert certainty(np.array([[0.8, 0.2], [0.3, 0.7]]), "margin") == pytest.approx([0.6, 0.4])
    three = np.array([[0.1, 0.5, 0.4], [0.45, 0.3, 0.25]])
    assert certainty(three, "margin") == pytest.approx([0.1, 0.15])
    assert certainty(three, "probability") == pytest.approx([0.5, 0.45])


def test_equation_4_the_query():
    sure = np.array([0.9, 0.1, 0.5, 0.7, 0.15, 0.2, 0.99])
    assert for_people(sure, "least_certain", 2, None).tolist() == [1, 4]
    assert for_people(sure, "medium_certain", 3, None).tolist() == [2, 5, 3]
    assert for_people(sure, "random", 2, None).tolist() == [0, 1]
    assert for_model(sure, 2, None).tolist() == [6, 0]


def test_hans_thresholds_include_their_own_value():
    sure = np.array([0.9, 0.1, 0.5, 0.7, 1.0])
    assert for_people(sure, "least_certain", None, 0.5).tolist() == [1, 2]
    assert for_people(sure, "least_certain", 1, 0.5).tolist() == [1]
    assert for_model(sure, None, 0.7).tolist() == [4, 0, 3]
    assert for_model(sure, None, 1.0).tolist() == []


def test_equation_5_starts_full_and_sums_three_parts():
    assert scores(project(2)) == [100, 100, 100]
    # Annotator 1 differs from annotator 0, then from their own answer, then picks the decoy.
    snapshot = with_votes(project(2, [(0, 0, 0), (0, 1, 1)]), [(0, 1, 2)], Purpose.REPEAT)
    assert scores(with_votes(snapshot, [(1, 1, 3)]), step=7) == [100, 100 - 3 * 7, 100]


def test_equation_6_consistency_stays_within_its_third():
    first = project(8, [(task, 0, 0) for task in range(8)])

    def after(repeats):
        return scores(with_votes(first, [(task, 0, label) for task, label in enumerate(repeats)], Purpose.REPEAT))[0]

    assert after([0, 0, 1]) == 90
    assert after([1, 1, 0]) == 90
    assert after([1] * 6) == pytest.approx(200 / 3)
    assert after([1] * 6 + [0]) == pytest.approx(200 / 3 + 10)


def test_equation_7_accuracy_leaves_the_own_vote_out():
    # Alone, annotator 0 is not scored. Annotator 1 differs from them, and annotator 2 joins one side of the tie.
    snapshot = project(3, [(0, 0, 0), (0, 1, 1), (0, 2, 1)])
    assert scores(snapshot) == [100, 90, 100]
    assert scores(with_votes(snapshot, [(1, 0, 2), (1, 2, 2), (1, 1, 0)])) == [100, 80, 100]
    assert scores(with_votes(snapshot, [(1, 0, 2), (1, 1, 2)])) == [100, 100, 100]


def test_equation_7_a_control_is_scored_and_an_expert_outweighs_the_rest():
    snapshot = with_votes(project(1, [(0, 3, 1), (0, 4, 1)]), [(0, 0, 0)], expert=True)
    answered = with_votes(snapshot, [(0, 1, 1), (0, 2, 0)], Purpose.CONTROL)
    assert scores(answered)[1:3] == [90, 100]


def test_equation_8_a_decoy_costs_trust_for_good():
    assert scores(project(5, [(0, 0, 3), (1, 0, 3), (2, 0, 0), (3, 0, 1)]))[0] == 80
    assert scores(project(5, [(task, 0, 3) for task in range(5)]))[0] == pytest.approx(200 / 3)


def test_the_report_shows_each_part():
    snapshot = project(3, [(0, 0, 0), (0, 1, 1), (1, 0, 2), (1, 1, 2), (2, 1, 3)], annotators=2)
    settings = Settings(method="tdal", decoy_labels=["label 3"])
    _, trust = trust_report(with_votes(snapshot, [(0, 1, 0)], Purpose.REPEAT), settings)
    assert (trust.score, trust.votes) == (80, 4)
    assert [(part.share, part.count) for part in (trust.repeats, trust.agreement, trust.controls)] == [
        (0, 1),
        (1 / 2, 2),
        (3 / 4, 4),
    ]


@pytest.mark.parametrize(
    ("level", "anti_trust_weight", "closes"),
    [(1, 0.1, [True, False, True]), (1, 0.2, [True] * 3), (1.8, 0, [False, False, True]), (1.9, 0, [False] * 3)],
)
def test_equation_9_the_agreement_level(level, anti_trust_weight, closes):
    # Two decoys leave annotator 1 at 0.8. The three tasks then have 1.0, 0.8 and 0.8 + 1.0 behind their label.
    snapshot = project(5, [(3, 1, 3), (4, 1, 3), (0, 0, 0), (1, 1, 0), (2, 1, 0), (2, 0, 0)])
    keys = {"agreement_level": level, "anti_trust_weight": anti_trust_weight, "decoy_labels": ["label 3"]}
    assert (plan_for(snapshot, method="tdal", **keys).source[:3] == Source.AGREED).tolist() == closes


def test_equations_10_and_11_plain_and_weighted_majority():
    task, label, trust = np.array([0, 0, 0, 1, 1]), np.array([2, 2, 1, 1, 0]), np.array([30.0, 40, 90, 50, 50])

    def outcome(weights):
        return [part.tolist() for part in voting.majority(task, label, voting.support(task, label, weights, 3, 3))]

    assert outcome(np.ones(5)) == [[2, 1, NO_LABEL], [False, True, False]]
    # 0.4 + 0.5 loses to 1.0, but with a larger a_t, 0.8 + 0.9 beats 1.4.
    assert outcome(voting.vote_weights(trust, 0.1))[0][0] == 1
    assert outcome(voting.vote_weights(trust, 0.5))[0][0] == 2


def test_the_median_of_an_odd_and_an_even_number():
    task, values = np.array([0, 2, 0, 2, 0, 2, 2]), np.array([9.0, 9, 1, 1, 2, 2, 4])
    assert voting.median(task, values, np.ones(7), 3) == pytest.approx([2, np.nan, 3], nan_ok=True)


@pytest.mark.parametrize(
    ("values", "weights", "expected"),
    [
        # Sorted, the sides differ by 1.4, 1.0, 0.6 and 0.6. The lower of the last two wins.
        ([4, 1, 3, 2], [1.0, 0.2, 0.2, 0.2], 3),
        # By 1.2, 1.0, 0.8 and 0.3: the last index counts.
        ([4, 1, 3, 2], [1.0, 0.1, 0.1, 0.1], 4),
        ([10, 20, 90], [1, 1, 1], 20),
        ([7], [0], 7),
    ],
)
def test_equation_12_the_weighted_median(values, weights, expected):
    task = np.tile([0, 1], len(values))
    found = voting.weighted_median(task, np.repeat(values, 2) + 10.0 * task, np.repeat(weights, 2), 2)
    assert found.tolist() == [expected, expected + 10]
