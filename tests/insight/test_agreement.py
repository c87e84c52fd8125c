from dataclasses import replace
from itertools import permutations

import krippendorff
import numpy as np
import pytest

from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.insight.agreement import PARTNERS, agreement_of, alpha
from tests.core.projects import project, with_votes
from tests.insight.moments import decided


def ragged(seed, annotators=6, tasks=60, labels=7):
    """Annotators by tasks, with -1 where someone did not vote."""
    rng = np.random.default_rng(seed)
    table = np.clip(rng.integers(labels, size=tasks) + rng.integers(-1, 2, (annotators, tasks)), 0, labels - 1)
    return np.where(rng.random(table.shape) < 0.4, table, -1)


def rows_of(table):
    return [(task, annotator, label) for (annotator, task), label in np.ndenumerate(table) if label >= 0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("values", [None, np.array([-3, 0, 0.5, 1, 2, 10, 1e3]) + 1e6], ids=["nominal", "interval"])
def test_alpha_agrees_with_the_reference_library(seed, values):
    table = ragged(seed)
    task, _, label = np.array(rows_of(table)).T
    data = np.where(table < 0, np.nan, table if values is None else values[table])
    reference = krippendorff.alpha(data, level_of_measurement="nominal" if values is None else "interval")
    assert alpha(task, label, values) == pytest.approx(reference)


@pytest.mark.parametrize(("task", "label"), [([], []), ([0, 1], [0, 1]), ([0, 0, 1, 1, 2], [1, 1, 1, 1, 0])])
def test_alpha_is_undefined_where_no_two_votes_could_differ(task, label):
    assert alpha(np.array(task, dtype=int), np.array(label, dtype=int)) is None


@pytest.mark.parametrize("numeric", [False, True])
def test_pairs_and_alpha_count_votes_and_not_checks(numeric):
    table = ragged(0)
    snapshot = replace(project(60, rows_of(table), 7, 6), labels=tuple("0123456"), numeric=numeric)
    snapshot = with_votes(snapshot, [(task, 0, 0) for task in range(60)], Purpose.CONTROL)

    found = agreement_of(decided(snapshot), flagged=np.arange(6) == 5)

    level = "interval" if numeric else "nominal"
    data = np.where(table < 0, np.nan, table)
    assert (found.level, found.tasks) == (level, ((table >= 0).sum(axis=0) > 1).sum())
    assert found.alpha == pytest.approx(krippendorff.alpha(data, level_of_measurement=level))
    assert found.alpha_unflagged == pytest.approx(krippendorff.alpha(data[:5], level_of_measurement=level))
    expected = {}
    for one, other in permutations(range(6), 2):
        gaps = np.abs(data[one] - data[other])
        gaps = gaps[~np.isnan(gaps)]
        expected[one, other] = (len(gaps), pytest.approx(np.mean(gaps <= numeric)))
    assert {(pair.one, pair.other): (pair.tasks, pair.agreement) for pair in found.pairs} == expected


def test_the_pairs_of_a_crowd_grow_with_its_size_and_not_with_its_square():
    rows = [(task, annotator, task) for task in range(3) for annotator in range(100)]
    found = agreement_of(decided(project(3, rows, annotators=100)), np.zeros(100, dtype=bool))
    assert len(found.pairs) <= (100 + PARTNERS) * PARTNERS
    assert {pair.one for pair in found.pairs} == set(range(100))
