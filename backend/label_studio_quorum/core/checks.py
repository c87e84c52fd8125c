"""Hidden repeats and controls: who gets one, when, and on which task."""

from functools import cache, partial

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.beliefs import Beliefs
from label_studio_quorum.core.plan import Check
from label_studio_quorum.core.scale import alike
from label_studio_quorum.core.snapshot import Purpose, Snapshot
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import budget_left, on_task, some_of
from label_studio_quorum.settings import Settings

AT_WORK_SECONDS = 300.0
"""A copy made for someone who has left would be served to someone else."""
NEWCOMER_VOTES = 25
NEWCOMER_FACTOR = 3
REPEAT_AFTER_VOTES = 20
"""Of the annotator's own, so that they no longer remember their answer."""
REPEAT_SHARE = 0.35
"""A control says more, since one can be consistent and wrong."""
CONTROL_CONFIDENCE = 0.98


def plan_checks(
    snapshot: Snapshot, beliefs: Beliefs, state: State, settings: Settings, queue: IntArray, now: float
) -> State:
    """Drop the checks that are over and add those that are due."""
    if not (snapshot.can_check and settings.check_rate and len(queue)):
        return state.model_copy(update={"checks": ()})
    votes = snapshot.votes
    checks = [
        check
        for check in state.checks
        if check.number not in snapshot.answered_checks and not snapshot.tasks.deleted[check.task]
    ]
    made, last_check, left = state.checks_made, dict(state.last_check), budget_left(snapshot, settings)
    # A task that is open, or has a copy already, could reach an annotator twice in a row.
    busy = snapshot.tasks.deleted.copy()
    busy[queue] = busy[[check.task for check in checks]] = True
    work = np.bincount(votes.annotator)
    at_work = set(votes.annotator[(votes.time >= now - AT_WORK_SECONDS) & ~votes.expert].tolist())
    overwhelming = cache(partial(_overwhelming, snapshot, beliefs))
    for annotator in sorted(at_work - {check.annotator for check in checks}):
        # A first vote on a task is worth more than a check.
        if left is not None and left <= len(checks) + len(at_work) + np.count_nonzero(beliefs.answers[queue] == 0):
            break
        last = last_check.get(annotator, 0)
        rng = np.random.default_rng([snapshot.seed, 40, annotator, last])
        rate = min(0.5, settings.check_rate * (NEWCOMER_FACTOR if last < NEWCOMER_VOTES else 1))
        if work[annotator] - last < max(2, rng.uniform(0.4, 1.6) / rate):
            continue
        choices = [
            (Purpose.CONTROL, _controls(snapshot, beliefs, overwhelming(), annotator)),
            (Purpose.REPEAT, _repeats(snapshot, annotator)),
        ]
        for purpose, tasks in choices[:: -1 if rng.random() < REPEAT_SHARE else 1]:
            tasks = tasks[~busy[tasks]]
            if len(tasks):
                made, task = made + 1, int(rng.choice(tasks))
                checks.append(Check(made, task, annotator, purpose))
                busy[task] = True
                last_check[annotator] = int(work[annotator])
                break
    return state.model_copy(update={"checks": tuple(checks), "checks_made": made, "last_check": last_check})


def _controls(snapshot: Snapshot, beliefs: Beliefs, overwhelming: BoolArray, annotator: int) -> IntArray:
    """Tasks with a known answer that the annotator has never seen; an expert's if there are any."""
    votes, declined = snapshot.votes, snapshot.declined
    unseen = np.ones(len(beliefs.label), dtype=bool)
    unseen[votes.task[votes.annotator == annotator]] = False
    unseen[declined[declined[:, 1] == annotator, 0]] = False
    return np.flatnonzero(unseen & (beliefs.expert if np.any(unseen & beliefs.expert) else overwhelming))


def _overwhelming(snapshot: Snapshot, beliefs: Beliefs) -> BoolArray:
    votes = snapshot.votes
    agrees = on_task(votes) & alike(beliefs.scale, votes.label, beliefs.label[votes.task])
    support = np.bincount(votes.task[agrees], minlength=len(beliefs.label))
    return (beliefs.confidence >= CONTROL_CONFIDENCE) & (beliefs.weighty >= 2) & (support >= beliefs.weighty)


def _repeats(snapshot: Snapshot, annotator: int) -> IntArray:
    """Tasks that the annotator answered once, unaided and long ago."""
    own = some_of(snapshot.votes, np.flatnonzero(snapshot.votes.annotator == annotator))
    unaided = (on_task(own) & ~own.prefilled)[:-REPEAT_AFTER_VOTES]
    old = np.sort(own.task[:-REPEAT_AFTER_VOTES][unaided])
    return old[~np.isin(old, own.task[~on_task(own)])]
