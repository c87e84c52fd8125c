"""Several questions on one task. Each is decided by itself, and one vote answers them all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Source
from label_studio_quorum.core.team import nobody_left
from label_studio_quorum.core.votes import answers_by_task

_FIRMEST_FIRST = (Source.EXPERT, Source.AGREED, Source.MACHINE, Source.SELF_TRAINED, Source.UNRESOLVED, Source.GUESS)


@dataclass(frozen=True)
class TaskPlan:
    """Arrays have shape (tasks,) unless they say otherwise."""

    present: BoolArray
    source: IntArray
    """The least firm of its questions', so a task is closed once they all are."""
    queue: IntArray
    """The tasks that want another vote, most useful first."""
    audited: BoolArray
    votes: IntArray
    """The most on any of its questions."""


def together(
    parts: Sequence[tuple[Snapshot, Plan]], present: BoolArray, spent: bool, needs_a_person: bool, now: float
) -> TaskPlan:
    """In a question's snapshot, the tasks that do not ask it are `deleted`. A `spent` budget empties the queue."""
    count, last = len(present), np.iinfo(np.int64).max
    votes = np.max([answers_by_task(snapshot.votes, count) for snapshot, _ in parts], axis=0)
    firmness, place, audited = np.full(count, -1), np.full(count, last), np.zeros(count, dtype=bool)
    for number, (snapshot, plan) in enumerate(parts):
        given_up = _unanswerable(snapshot, plan, votes > 0, now)
        own = np.argsort(_FIRMEST_FIRST)[np.where(given_up, Source.UNRESOLVED, plan.source)]
        firmness = np.maximum(firmness, np.where(snapshot.tasks.deleted, -1, own))
        # The questions take turns at the head of the queue.
        queue = plan.queue[~given_up[plan.queue]]
        place[queue] = np.minimum(place[queue], np.arange(len(queue)) * len(parts) + number)
        audited |= plan.audited
    source = np.where(firmness < 0, Source.UNRESOLVED, np.array(_FIRMEST_FIRST)[firmness])
    if needs_a_person:
        # Such as a task that everyone has skipped, which would close with the model's label.
        unworked = (source != Source.GUESS) & (firmness >= 0) & (votes == 0) & ~parts[0][0].tasks.finished_before
        source[unworked], place[unworked] = Source.GUESS, last - 1
    source[~present] = Source.GUESS
    queue = np.flatnonzero((place < last) & present & (not spent))
    return TaskPlan(present, source, queue[np.argsort(place[queue], kind="stable")], audited, votes)


def _unanswerable(snapshot: Snapshot, plan: Plan, voted: BoolArray, now: float) -> BoolArray:
    """A task does not hang on a question that nobody answered, once it has other answers and nobody is left."""
    waiting = np.zeros(len(voted), dtype=bool)
    waiting[plan.queue] = True
    unanswered: BoolArray = waiting & voted & (plan.label == NO_LABEL)
    if not unanswered.any():
        return unanswered
    return unanswered & nobody_left(snapshot, np.ones(len(snapshot.last_active), dtype=bool), waiting, now)
