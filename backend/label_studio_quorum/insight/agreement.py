"""How far annotators agree with each other, before any weighing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.insight.moment import Moment

PARTNERS = 12
"""Pairs are kept among this many of the busiest annotators, and for each annotator with as many others."""


@dataclass(frozen=True)
class Pair:
    one: int
    other: int
    tasks: int
    """That both voted on."""
    agreement: float


@dataclass(frozen=True)
class Agreement:
    level: str
    """`nominal` or `interval`."""
    tasks: int
    """With two votes or more. Only these count."""
    alpha: float | None
    alpha_unflagged: float | None
    """Without the annotators who are flagged for their answers."""
    busiest: tuple[int, ...]
    pairs: tuple[Pair, ...]


def agreement_of(moment: Moment, flagged: BoolArray) -> Agreement:
    votes, values = moment.snapshot.votes, moment.scale.values if moment.scale else None
    counted = on_task(votes)
    task, annotator, label = votes.task[counted], votes.annotator[counted], votes.label[counted]
    work = np.bincount(annotator, minlength=moment.annotators)
    busiest = np.argsort(-work, kind="stable")[: min(PARTNERS, np.count_nonzero(work))]
    shared, same = _shared_tasks(task, annotator, label, moment.close, moment.annotators)
    return Agreement(
        level="nominal" if values is None else "interval",
        tasks=int(np.count_nonzero(moment.answers > 1)),
        alpha=alpha(task, label, values),
        alpha_unflagged=alpha(task[~flagged[annotator]], label[~flagged[annotator]], values),
        busiest=tuple(busiest.tolist()),
        pairs=_pairs(shared, same, busiest),
    )


def alpha(task: IntArray, label: IntArray, values: FloatArray | None = None) -> float | None:
    """Krippendorff's alpha: nominal, or interval if the labels stand for `values`. None if no two votes can differ."""
    paired = np.bincount(task)[task] > 1
    task, label = np.unique(task[paired], return_inverse=True)[1], label[paired]
    if len(np.unique(label)) < 2:
        return None
    within = _disagreement(task, label, values) / (np.bincount(task) - 1)
    overall = _disagreement(np.zeros_like(task), label, values)[0] / (len(task) - 1)
    return float(1 - within.sum() / overall)


def _disagreement(group: IntArray, label: IntArray, values: FloatArray | None) -> FloatArray:
    """For each group, the summed distance over all ordered pairs of its votes, without forming the pairs."""
    size = np.bincount(group)
    if values is None:
        width = label.max() + 1
        cells, counts = np.unique(group * width + label, return_counts=True)
        return np.asarray(size**2 - np.bincount(cells // width, counts**2), dtype=np.float64)
    deviation = values[label] - (np.bincount(group, values[label]) / size)[group]
    return np.asarray(2 * size * np.bincount(group, deviation**2), dtype=np.float64)


def _shared_tasks(
    task: IntArray, annotator: IntArray, label: IntArray, close: BoolArray, annotators: int
) -> tuple[csr_array, csr_array]:
    """For every two annotators, the tasks that both voted on, and those on which they agreed."""
    ones = np.ones(len(task))
    voted = csr_array((ones, (annotator, task)), shape=(annotators, task.max(initial=0) + 1))
    # Only the cells that hold a vote become columns, since tasks times labels can be vast.
    vote, near = csr_array(close)[label].nonzero()
    cells, column = np.unique(np.append(task * len(close) + label, task[vote] * len(close) + near), return_inverse=True)
    shape = (annotators, len(cells))
    chose = csr_array((ones, (annotator, column[: len(task)])), shape=shape)
    accepts = csr_array((np.ones(len(vote)), (annotator[vote], column[len(task) :])), shape=shape)
    return csr_array(voted @ voted.T), csr_array(chose @ accepts.T)


def _pairs(shared: csr_array, same: csr_array, busiest: IntArray) -> tuple[Pair, ...]:
    cells = shared.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    order = order[cells.row[order] != cells.col[order]]
    one, other, tasks = cells.row[order], cells.col[order], cells.data[order]
    place = np.arange(len(one)) - np.searchsorted(one, one)
    kept = (place < PARTNERS) | (np.isin(one, busiest) & np.isin(other, busiest))
    if not kept.any():
        return ()
    one, other, tasks = one[kept], other[kept], tasks[kept]
    return tuple(map(Pair, one.tolist(), other.tolist(), map(int, tasks), (same[one, other] / tasks).tolist()))
