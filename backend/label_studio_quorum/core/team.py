"""Who is left to answer a task."""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray, find
from label_studio_quorum.core.schedule import ACTIVE_SECONDS
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.votes import on_task, pair_keys

BREAK_SECONDS = 600.0
"""A pause of the whole team, such as a night, counts as no longer than this."""


def nobody_left(snapshot: Snapshot, trusted: BoolArray, wanted: BoolArray, now: float) -> BoolArray:
    """The tasks that every recently active annotator has voted on or declined. `wanted` tasks could use a vote.

    `trusted` says whose votes carry weight, and has shape (annotators,).
    """
    active = _recently_active(snapshot)
    if not active.any():
        return np.zeros_like(wanted)
    task, annotator = _answered(snapshot)
    out_of_work = active & (np.bincount(annotator[wanted[task]], minlength=len(active)) == wanted.sum())
    if out_of_work.any():
        # The project's clock stops for good when those still here can do no more, so the real one takes over.
        present = snapshot.last_active >= now - ACTIVE_SECONDS
        active = present if present.any() else out_of_work

    def all_of(people: BoolArray) -> BoolArray:
        return np.asarray(np.bincount(task[people[annotator]], minlength=len(wanted)) == people.sum())

    # A task does not wait for a vote that would carry no weight, unless there is nobody else.
    trusted = active & trusted
    voted = np.bincount(snapshot.votes.task, minlength=len(wanted)) > 0
    return np.where(voted, all_of(trusted if trusted.any() else active), all_of(active))


def _recently_active(snapshot: Snapshot) -> BoolArray:
    """By a clock that runs only while someone works. Shape (annotators,)."""
    ever = np.isfinite(snapshot.last_active)
    if not ever.any():
        return ever
    moments = np.sort(np.concatenate([snapshot.votes.time, snapshot.last_active[ever]]))
    worked = np.cumsum(np.minimum(np.diff(moments, prepend=moments[0]), BREAK_SECONDS))
    return np.asarray(snapshot.last_active >= moments[np.searchsorted(worked, worked[-1] - ACTIVE_SECONDS)])


def _answered(snapshot: Snapshot) -> tuple[IntArray, IntArray]:
    """The pairs of a task and an annotator who cannot be asked for it, each once."""
    votes, counted = snapshot.votes, on_task(snapshot.votes)
    task, annotator = votes.task[counted], votes.annotator[counted]
    keys, first = np.unique(pair_keys(*snapshot.declined.T), return_index=True)
    declined = snapshot.declined[first[find(np.sort(pair_keys(task, annotator)), keys) < 0]]
    return np.append(task, declined[:, 0]), np.append(annotator, declined[:, 1])
