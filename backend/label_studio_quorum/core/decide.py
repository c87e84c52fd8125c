"""The quick half of the core: which tasks close, which are asked next, and who is checked."""

import numpy as np

from label_studio_quorum.core import audit
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, stable_order
from label_studio_quorum.core.beliefs import Beliefs
from label_studio_quorum.core.blocks import Memo, assess
from label_studio_quorum.core.checks import plan_checks
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.order import usefulness
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.scale import alike
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.core.team import nobody_left
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.settings import Settings

NEAR_TIE = 0.9
SLACK = 1.3
"""An agreed task reopens when its doubt is this many times what `agreement` allows, so small shifts change nothing."""


def decide(
    snapshot: Snapshot, model: Model, state: State, settings: Settings, now: float, memo: Memo | None = None
) -> tuple[Plan, State]:
    """`model` may come from an earlier snapshot with the same labels."""
    while True:
        plan, after = _decide(snapshot, model, state, settings, now, memo)
        if after.batches == state.batches:
            return plan, after
        # The audit has moved on, which changes the tasks that the model may vote on.
        state = after


def _decide(
    snapshot: Snapshot, model: Model, state: State, settings: Settings, now: float, memo: Memo | None
) -> tuple[Plan, State]:
    tasks, audits = snapshot.tasks, audit.samples(snapshot, state)
    beliefs, gain = assess(snapshot, model, settings, audit.drawn(audits), memo)
    machine = audit.machine_labels(snapshot, model, beliefs, audits, settings)
    agreed = _agreed(snapshot, beliefs, state, settings)
    kept = tasks.finished_before & (not settings.review_existing)
    askable = ~(tasks.deleted | kept | beliefs.expert | (machine != NO_LABEL))

    audited = np.zeros(len(machine), dtype=bool)
    audited[audit.drawn(audits, pending=True)] = settings.auto_label
    audited &= askable & ~audit.firmly_settled(beliefs, audits, settings)
    stuck = tasks.exhausted | (beliefs.weighty >= settings.max_votes)
    trusted = model.annotators.carries_weight(np.arange(len(snapshot.last_active)))
    # A task that everyone has skipped has no label to close with, and is in nobody's way until a newcomer comes.
    stuck |= nobody_left(snapshot, trusted, askable & ~stuck & (audited | ~agreed), now) & (beliefs.label != NO_LABEL)
    askable &= ~stuck

    wanted = askable & (audited | ~agreed)
    value = usefulness(snapshot, model, beliefs, gain, settings, wanted)
    if settings.auto_label and settings.budget is None:
        for sample in audits:
            # What the model may yet label comes last, and in the order of the draws, so that no vote on it is wasted.
            waiting = sample.tasks[audit.still_proposed(snapshot, beliefs, sample.tasks, sample.labels)]
            value[waiting] = -1.0 - np.arange(len(waiting))
    value[audited] = 4
    left = budget_left(snapshot, settings)
    if left is not None:
        wanted = (wanted | _within_budget(snapshot, askable, value, left)) & (left > 0)
    queue = np.flatnonzero(wanted)
    queue = queue[stable_order(-value[queue])]

    source = np.select(
        [
            tasks.deleted | wanted,
            beliefs.expert,
            machine != NO_LABEL,
            agreed,
            kept | (stuck & (beliefs.label != NO_LABEL)),
        ],
        [Source.GUESS, Source.EXPERT, Source.MACHINE, Source.AGREED, Source.UNRESOLVED],
        Source.GUESS,
    )
    label = np.where(source == Source.MACHINE, machine, _steady_label(snapshot, beliefs, source))
    label[tasks.deleted] = NO_LABEL
    confidence, other = beliefs.confidence.copy(), np.flatnonzero((label != NO_LABEL) & (label != beliefs.label))
    confidence[other] = beliefs.chance(other, label[other])

    after = audit.advance(snapshot, model, beliefs, audits, state, settings, stuck)
    if after.batches == state.batches:
        after = plan_checks(snapshot, beliefs, after, settings, queue, now)
        after = after.model_copy(update={"agreement": settings.agreement})
    return Plan(source, label, confidence, beliefs.distribution, queue, audited & wanted, after.checks), after


def _steady_label(snapshot: Snapshot, beliefs: Beliefs, source: IntArray) -> IntArray:
    """An unresolved task is often a toss-up, and its visible label must not change with every retraining."""
    shown = snapshot.tasks.label
    if beliefs.scale:
        # An estimate moves a little whenever anyone's trust does.
        closed = np.isin(source, (Source.AGREED, Source.UNRESOLVED)) & (snapshot.tasks.source == source)
        stays = (
            closed & (shown != NO_LABEL) & (beliefs.scale.distance[shown, beliefs.label] < beliefs.scale.tolerance / 4)
        )
    else:
        stays = (source == Source.UNRESOLVED) & (snapshot.tasks.source == Source.UNRESOLVED) & (shown != NO_LABEL)
        stays[stays] = beliefs.chance(np.flatnonzero(stays), shown[stays]) > NEAR_TIE * beliefs.confidence[stays]
    return np.where(stays, shown, beliefs.label)


def _agreed(snapshot: Snapshot, beliefs: Beliefs, state: State, settings: Settings) -> BoolArray:
    tasks = snapshot.tasks
    closed = (
        (tasks.source == Source.AGREED)
        & alike(beliefs.scale, tasks.label, beliefs.label)
        & (state.agreement == settings.agreement)
    )
    sure = 1 - beliefs.confidence <= (1 - settings.agreement) * np.where(closed, SLACK, 1)
    # Someone must have chosen this label: the model alone needs an audit.
    return np.asarray(sure & beliefs.backed & (beliefs.weighty >= settings.min_votes))


def _within_budget(snapshot: Snapshot, askable: BoolArray, value: FloatArray, left: int) -> BoolArray:
    """The tasks that the rest of the budget may reach. A closed one must be well within reach to reopen."""
    rank = np.empty(len(value), dtype=np.int64)
    rank[np.argsort(np.where(askable, -value, np.inf))] = np.arange(len(value))
    return np.asarray(askable & (rank < np.where(snapshot.tasks.source == Source.GUESS, left, left / 2)))
