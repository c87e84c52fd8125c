"""What part each vote plays."""

from dataclasses import fields

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, stable_order
from label_studio_quorum.core.snapshot import Purpose, Snapshot, Votes
from label_studio_quorum.settings import Settings

PREFILLED_WEIGHT = 0.5
"""Accepting a ticked answer takes no effort, and the answer may be the model's own."""


def real_labels(snapshot: Snapshot, settings: Settings) -> BoolArray:
    """The labels that are not decoys. Shape (labels,)."""
    return np.array([label not in settings.decoy_labels for label in snapshot.labels])


def some_of(votes: Votes, which: IntArray | BoolArray | slice) -> Votes:
    return Votes(*(getattr(votes, field.name)[which] for field in fields(Votes)))


def on_task(votes: Votes) -> BoolArray:
    """Votes on the task itself. Repeats and controls only say something about the annotator."""
    return np.asarray((votes.purpose == Purpose.ORDINARY.value) | (votes.purpose == Purpose.AUDIT.value))


def answers_by_task(votes: Votes, tasks: int) -> IntArray:
    """Votes on each task, whatever their weight. Shape (tasks,)."""
    return np.bincount(votes.task[on_task(votes)], minlength=tasks)


def say(votes: Votes, real: BoolArray) -> FloatArray:
    """How much of a vote on its task each is, from 0 to 1, before trust. Shape (votes,)."""
    weight = (on_task(votes) & real[votes.label]).astype(np.float64)
    weight[votes.prefilled] *= PREFILLED_WEIGHT
    return weight


def final_votes(votes: Votes, real: BoolArray) -> IntArray:
    """The latest expert vote on each task that has one."""
    experts = np.flatnonzero(votes.expert)
    experts = experts[say(some_of(votes, experts), real) > 0]
    latest_first = experts[np.argsort(votes.time[experts], kind="stable")[::-1]]
    return latest_first[np.unique(votes.task[latest_first], return_index=True)[1]]


def pair_keys(task: IntArray, annotator: IntArray) -> IntArray:
    """One number for each pair of a task and an annotator."""
    return task << 24 | annotator


def own_vote(votes: Votes) -> IntArray:
    """For each answer, its annotator's vote on the task itself, or -1. Shape (votes,)."""
    own, checks = np.arange(len(votes)), ~on_task(votes)
    if checks.any():
        keys, first = pair_keys(votes.task, votes.annotator), own[~checks]
        first = first[stable_order(keys[first])]
        own[checks] = np.append(first, -1)[find(keys[first], keys[checks])]
    return own


def age(votes: Votes) -> IntArray:
    """How many answers its annotator has given since each one. Shape (votes,)."""
    order = stable_order(votes.task)
    for key in (votes.time, votes.annotator):
        order = order[stable_order(key[order])]
    work = np.bincount(votes.annotator)
    ages = np.empty(len(votes), dtype=np.int64)
    ages[order] = np.repeat(np.cumsum(work) - 1, work) - np.arange(len(votes))
    return ages


def budget_left(snapshot: Snapshot, settings: Settings) -> int | None:
    if settings.budget is None:
        return None
    return max(0, settings.budget - int(np.count_nonzero(snapshot.votes.time >= snapshot.started)))
