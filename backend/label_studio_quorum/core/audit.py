"""Machine labels, and the blind random audit that earns them.

The model proposes a batch of labels, which is then frozen. People settle a random sample of it without the model, and
the batch stands while that sample bounds its error rate. Tasks that arrive later need a batch of their own.
"""

from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core import bound
from label_studio_quorum.core.arrays import BoolArray, IntArray, stable_order
from label_studio_quorum.core.beliefs import Beliefs, believe
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.order import unexplored
from label_studio_quorum.core.scale import alike
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Snapshot, Source
from label_studio_quorum.core.state import Batch, State
from label_studio_quorum.settings import Settings

RISK = 0.05
"""The chance that any batch of a project passes wrongly."""
FIRMNESS = 0.2
"""Audit tasks are settled to this share of `auto_label_error`, or people's own slips would sink a perfect model."""
AMBITION = 0.25
"""The model proposes labels whose expected error is this share of the limit. Nearer the limit, audits get long."""
VOTES_FOR_A_DRAW = 2.8
DRAWS_AT_ONCE = 20
VOTES_BETWEEN_LATER_DRAWS = 40
DRAWS_FOR_AN_OVERTURN = 2
MIN_EXAMPLES = 5
"""Of a label, settled by people, before the model may give it."""
UNUSED_AFTER = 300
"""A label that none of so many tasks has is, at 95% confidence, right for under 1% of them."""
MOST_RETURNED = 0.1
"""A batch waits while more than this share of its judged draws have come back from deletion and are not yet settled."""


@dataclass(frozen=True)
class AuditReport:
    audited: int
    errors: int
    bound: float | None
    """On the error rate of the machine labels that stand or, if none do, of those under audit."""


@dataclass(frozen=True)
class Sample:
    """A batch laid out in the order of its draws."""

    batch: Batch
    tasks: IntArray
    labels: IntArray
    present: BoolArray
    """Not deleted. Only these count, as draws and as the population that the draws stand for."""

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.present))

    def wrong(self, beliefs: Beliefs) -> BoolArray:
        """For each judged draw that still exists. One that nobody could answer counts against the model."""
        judged = np.flatnonzero(self.present[: self.batch.judged])
        returned = np.isin(self.tasks[judged], self.batch.absent)
        # Tasks that were away may differ from the rest, so verdicts on the rest cannot vouch for many of them.
        judged = judged[: returned.argmax()] if returned.sum() > MOST_RETURNED * len(judged) else judged[~returned]
        tasks = self.tasks[judged]
        return np.asarray(~(alike(beliefs.scale, beliefs.label[tasks], self.labels[judged]) & beliefs.backed[tasks]))

    def passed_after(self, beliefs: Beliefs, settings: Settings) -> int | None:
        return bound.passed_after(self.wrong(beliefs), self.size, settings.auto_label_error, _risk(self.batch.number))

    def with_verdicts(self, done: BoolArray) -> "Sample":
        """`done` tasks can get no further vote, or need none."""
        batch = self.batch
        # Errors take longer to settle, so counting verdicts out of order would flatter the model.
        judged = batch.judged + int(np.cumprod(done[self.tasks[batch.judged : batch.drawn]]).sum())
        tasks = self.tasks[:judged]
        absent = tasks[~self.present[:judged] | (np.isin(tasks, batch.absent) & ~done[tasks])]
        return replace(self, batch=batch.model_copy(update={"judged": judged, "absent": tuple(absent.tolist())}))

    def reach(self, draws: int) -> int:
        """How far along the order it takes to find this many tasks that are present."""
        return min(int(np.searchsorted(np.cumsum(self.present), draws)) + 1, len(self.tasks))


def samples(snapshot: Snapshot, state: State) -> list[Sample]:
    found = []
    for batch in state.batches:
        tasks, labels = batch.proposals(snapshot.labels)
        order = np.random.default_rng([snapshot.seed, 30, batch.number]).permutation(len(tasks))
        found.append(Sample(batch, tasks[order], labels[order], ~snapshot.tasks.deleted[tasks[order]]))
    return found


def drawn(audits: list[Sample], pending: bool = False) -> IntArray:
    """The tasks that have been sent for audit, or only those that are still `pending`."""
    parts = [sample.tasks[sample.batch.judged if pending else 0 : sample.batch.drawn] for sample in audits]
    absent = [task for sample in audits for task in sample.batch.absent if pending]
    return np.concatenate([np.array(absent, dtype=np.int64), *parts])


def firmly_settled(beliefs: Beliefs, audits: list[Sample], settings: Settings) -> BoolArray:
    """A verdict against the model is confirmed further: they are few, so it is cheap, and many are people's slips."""
    doubt = np.full(len(beliefs.label), FIRMNESS * settings.auto_label_error)
    for sample in audits:
        doubt[sample.tasks[~alike(beliefs.scale, beliefs.label[sample.tasks], sample.labels)]] **= 2
    firm = (beliefs.confidence >= 1 - doubt) & beliefs.backed & (beliefs.weighty >= 2)
    return np.asarray(firm | beliefs.expert)


def advance(
    snapshot: Snapshot,
    model: Model,
    beliefs: Beliefs,
    audits: list[Sample],
    state: State,
    settings: Settings,
    stuck: BoolArray,
) -> State:
    """Take in the verdicts, draw more, give up on a hopeless batch or propose a new one."""
    if not settings.auto_label:
        return state
    done = firmly_settled(beliefs, audits, settings) | stuck | snapshot.tasks.deleted
    ordinary = int(np.count_nonzero(snapshot.votes.purpose == Purpose.ORDINARY))
    voted = int(np.count_nonzero(beliefs.answers))
    batches, all_stand = [], True
    for sample in audits:
        sample = sample.with_verdicts(done)
        batch, passed = sample.batch, sample.passed_after(beliefs, settings)
        unvoted = int(np.count_nonzero((beliefs.answers[sample.tasks] == 0) & sample.present))
        if passed is not None:
            # People choose which labels to look at, so what they overturn is no sample, only a reason for more draws.
            overturned = beliefs.backed[sample.tasks] & ~alike(
                beliefs.scale, beliefs.label[sample.tasks], sample.labels
            )
            wanted = passed + (ordinary - batch.votes_before) // VOTES_BETWEEN_LATER_DRAWS
            wanted += DRAWS_FOR_AN_OVERTURN * int(overturned[batch.drawn :].sum())
        elif _pays_off(sample.wrong(beliefs), sample.size, unvoted, batch.number, state, settings):
            wanted, all_stand = int(sample.present[: batch.judged].sum()) + DRAWS_AT_ONCE, False
        else:
            failure = {"batches_failed": state.batches_failed + 1, "next_batch_at": voted + voted // 3 + 1}
            state = state.model_copy(update=failure)
            continue
        wanted = sample.reach(wanted) if settings.budget is None or passed is not None else 0
        batches.append(batch.model_copy(update={"drawn": max(batch.drawn, wanted)}))
    state = state.model_copy(update={"batches": tuple(batches)})

    # A budget is spent in full, so an audit could save none of it.
    if all_stand and settings.budget is None and voted >= state.next_batch_at:
        label = _proposal(snapshot, model, beliefs, state, settings, stuck)
        if label is not None:
            batch = Batch.of(state.next_batch, snapshot.labels, label, ordinary)
            state = state.model_copy(update={"batches": (*batches, batch)})
    return state


def still_proposed(snapshot: Snapshot, beliefs: Beliefs, tasks: IntArray, labels: IntArray) -> BoolArray:
    """A task leaves its batch when a person votes on it, or when the model has come to doubt its label."""
    needed = np.where(snapshot.tasks.source[tasks] == Source.MACHINE, 0.5, 0.7)
    return np.asarray((beliefs.chance(tasks, labels) > needed) & (beliefs.answers[tasks] == 0))


def machine_labels(
    snapshot: Snapshot, model: Model, beliefs: Beliefs, audits: list[Sample], settings: Settings
) -> IntArray:
    """The machine label that stands for each task, or `NO_LABEL`."""
    label = np.full(len(beliefs.label), NO_LABEL)
    # While features are computed afresh, the model cannot doubt a label that it gave, and the audit still covers it.
    unseen = (snapshot.tasks.source == Source.MACHINE) & (beliefs.answers == 0)
    unseen[np.flatnonzero(model.has_opinion)] = False
    for sample in audits:
        if settings.auto_label and sample.passed_after(beliefs, settings) is not None:
            tasks, labels = sample.tasks[sample.batch.drawn :], sample.labels[sample.batch.drawn :]
            keep = still_proposed(snapshot, beliefs, tasks, labels) | unseen[tasks]
            label[tasks[keep]] = labels[keep]
    return label


def audit_report(snapshot: Snapshot, model: Model, state: State, settings: Settings) -> AuditReport:
    if not (audits := samples(snapshot, state)):
        return AuditReport(audited=0, errors=0, bound=None)
    beliefs = believe(snapshot, model, settings, drawn(audits))
    wrong = [sample.wrong(beliefs) for sample in audits]
    bounds = [
        bound.upper_bound(verdicts, sample.size, _risk(sample.batch.number))
        for sample, verdicts in zip(audits, wrong, strict=True)
        if len(verdicts)
    ]
    standing = [value for value in bounds if value <= settings.auto_label_error]
    return AuditReport(sum(map(len, wrong)), int(sum(map(np.sum, wrong))), max(standing or bounds, default=None))


def _risk(number: int) -> float:
    """These sum to `RISK` over all the batches that a project can ever have."""
    return RISK * (1 / number**2 - 1 / (number + 1) ** 2)


def _pays_off(wrong: BoolArray, size: int, unvoted: int, number: int, state: State, settings: Settings) -> bool:
    """Whether a batch may well pass before its draws cost as much as a vote on each of its `unvoted` tasks."""
    limit = settings.auto_label_error
    # The model's claim counts as a short audit, and each failed batch suggests that it claims too much.
    errors, draws = wrong.sum() + 1 + state.batches_failed, len(wrong) + 1 / (AMBITION * limit)
    # Trying costs little beside what a pass saves, so the estimate errs towards hope.
    rate = (errors - np.sqrt(errors) / 2) / draws
    return bound.would_pass(wrong, rate, int(unvoted / VOTES_FOR_A_DRAW), size, limit, _risk(number))


def _proposal(
    snapshot: Snapshot, model: Model, beliefs: Beliefs, state: State, settings: Settings, stuck: BoolArray
) -> IntArray | None:
    """A label for each task of a new batch and `NO_LABEL` elsewhere, if the time has come for one."""
    if model.embedding is None:
        return None
    tasks = snapshot.tasks
    free = (beliefs.answers == 0) & (beliefs.label != NO_LABEL) & ~(tasks.deleted | tasks.finished_before | stuck)
    for batch in state.batches:
        free[batch.proposals(snapshot.labels)[0]] = False

    def pays_off(size: int) -> bool:
        return _pays_off(np.empty(0, dtype=bool), size, size, state.next_batch, state, settings)

    if not pays_off(int(free.sum())):
        return None

    examples = np.bincount(beliefs.label[beliefs.backed], minlength=len(model.prior))
    fit = free & ((beliefs.scale.close @ examples if beliefs.scale else examples) >= MIN_EXAMPLES)[beliefs.label]
    fit[model.embedding.tasks] &= ~unexplored(model, beliefs)[model.embedding.region]
    candidates = np.flatnonzero(fit)
    # Losing a task of a rare label costs that label more, and is charged accordingly.
    real = model.prior > 0
    share = ~tasks.deleted @ beliefs.distribution / np.count_nonzero(~tasks.deleted)
    cost = np.ones(len(share)) if beliefs.scale else np.maximum(1, 1 / (real.sum() * np.maximum(share, 1e-9)))
    # A label that people have all but never chosen would veto every batch. Of two, it may be what they are looking for.
    unused = (examples + 1) * UNUSED_AFTER <= examples.sum()
    if np.count_nonzero(~unused) > 1:
        cost[unused] = 1
    risk = (beliefs.distribution @ cost - beliefs.confidence * cost[beliefs.label])[candidates]
    order = stable_order(risk)
    target = AMBITION * settings.auto_label_error / (1 + state.batches_failed)
    chosen = candidates[order[np.cumsum(risk[order]) <= target * np.arange(1, len(order) + 1)]]
    # People take the doubtful tasks first, so waiting until nearly all the rest qualify costs nothing.
    if len(chosen) < 0.9 * free.sum() or not pays_off(len(chosen)):
        return None
    label = np.full(len(free), NO_LABEL)
    label[chosen] = beliefs.label[chosen]
    return label
