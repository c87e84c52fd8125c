"""What there is to say of each task: its state, who thinks what of it, and whether its label is suspect."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find
from label_studio_quorum.core.scale import alike, chance_of
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.core.votes import on_task, pair_keys, say
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.insight.weights import Weighed, voted_label

LIKELIEST = 5
MODEL_IS_SURE = 0.9
FIRM_LEAD = 1.5
"""Where people prefer their label to the model's by this much weight, it is the model that is wrong."""
OUTWEIGHING = 1.5
"""Another label must be this many times as likely as the one that stands."""


class Status(IntEnum):
    """The first five are the sources of those names."""

    AGREED = 0
    EXPERT = 1
    MACHINE = 2
    SELF_TRAINED = 3
    UNRESOLVED = 4
    EARLIER = 5
    """Finished before connecting, and left as it was."""
    OPEN = 6
    PARKED = 7


DELETED = -1


class Suspicion(IntEnum):
    NONE = 0
    OUTWEIGHED = 1
    """Trust and the model favour another label than the plain majority of a task that was finished earlier."""
    MODEL = 2
    FLAGGED = 3
    """Only annotators with a flag for their answers chose the label."""
    TIED = 4


@dataclass(frozen=True)
class TaskTable:
    """Arrays have shape (tasks,) unless they say otherwise. They are small, since each refresh stores them."""

    status: IntArray
    label: IntArray
    """For a task that was finished earlier, its plain majority."""
    confidence: FloatArray
    votes: IntArray
    rank: IntArray
    """Its place in the queue, or `NOT_QUEUED`."""
    suspicion: IntArray
    instead: IntArray
    """The label that a suspect task may have, or `NO_LABEL`."""
    model_label: IntArray
    model_chance: FloatArray
    likeliest: IntArray
    """Shape (tasks, up to `LIKELIEST`). Bands."""
    belief: FloatArray
    """The same shape. The chance of each of `likeliest`, from everything that the method counts."""
    opinion: FloatArray
    """The same shape. The model's own."""
    vote_keys: IntArray
    """Shape (votes,), as are the next two. The sorted pairs of a task and an annotator."""
    vote_weight: FloatArray
    vote_trust: FloatArray

    def listed(self, name: str) -> IntArray:
        """The `suspected` tasks or those of a status: open ones in the queue's order, and others least sure first."""
        tasks = np.flatnonzero(self.suspicion if name == "suspected" else self.status == Status[name.upper()])
        order = self.rank if name == "open" else self.confidence
        return tasks[np.argsort(order[tasks], kind="stable")]

    def vote(self, task: int, annotator: int) -> tuple[float, float] | None:
        """Its weight and its annotator's trust, unless it is newer than the table."""
        [at] = find(self.vote_keys, pair_keys(np.array([task]), np.array([annotator])))
        return None if at < 0 else (float(self.vote_weight[at]), float(self.vote_trust[at]))


LISTS = ("suspected", *(status.name.lower() for status in Status))


def task_table(moment: Moment, weighed: Weighed, untouched: BoolArray, unreliable: BoolArray) -> TaskTable:
    """`untouched` tasks were finished before connecting and have no final label. `unreliable` is by annotator."""
    plan, votes = moment.plan, moment.snapshot.votes
    status = np.array([Status.__members__.get(source.name, Status.PARKED) for source in Source])[plan.source]
    status[untouched & np.isin(status, (Status.AGREED, Status.UNRESOLVED))] = Status.EARLIER
    status[plan.queue] = Status.OPEN
    status[moment.snapshot.tasks.deleted] = DELETED

    earlier = status == Status.EARLIER
    label = np.where(earlier, voted_label(moment, np.sign(say(votes, moment.real))), plan.label)
    confidence = np.where(earlier, chance_of(moment.scale, plan.distribution, label), plan.confidence)
    confidence = np.where(label == NO_LABEL, plan.confidence, confidence)
    suspicion, instead = _suspicions(moment, weighed, status, label, confidence, unreliable)

    belief, opinion = moment.bands.summed(plan.distribution), moment.bands.summed(moment.opinion.distribution)
    shown = min(LIKELIEST, belief.shape[1])
    likeliest = np.argpartition(-np.maximum(belief, opinion), shown - 1, axis=1)[:, :shown]
    counted = np.flatnonzero(on_task(votes))
    keys = pair_keys(votes.task, votes.annotator)
    counted = counted[np.argsort(keys[counted])]
    return TaskTable(
        status=status.astype(np.int8),
        label=label.astype(np.int16),
        confidence=confidence.astype(np.float32),
        votes=moment.answers.astype(np.int32),
        rank=moment.rank.astype(np.int32),
        suspicion=suspicion.astype(np.int8),
        instead=instead.astype(np.int16),
        model_label=moment.opinion.label.astype(np.int16),
        model_chance=moment.opinion.chance.astype(np.float32),
        likeliest=likeliest.astype(np.int16),
        belief=np.take_along_axis(belief, likeliest, axis=1).astype(np.float32),
        opinion=np.take_along_axis(opinion, likeliest, axis=1).astype(np.float32),
        vote_keys=keys[counted],
        vote_weight=np.minimum(weighed.weight[counted], np.finfo(np.float16).max).astype(np.float16),
        vote_trust=weighed.trust[counted].astype(np.float16),
    )


def _suspicions(
    moment: Moment, weighed: Weighed, status: IntArray, label: IntArray, confidence: FloatArray, unreliable: BoolArray
) -> tuple[IntArray, IntArray]:
    plan, votes, opinion, scale = moment.plan, moment.snapshot.votes, moment.opinion, moment.scale
    earlier = (status == Status.EARLIER) & (moment.answers > 0)
    by_people = (earlier | np.isin(status, (Status.AGREED, Status.EXPERT))) & (label != NO_LABEL)
    outweighed = earlier & by_people & ~alike(scale, plan.label, label) & (plan.confidence > OUTWEIGHING * confidence)
    backing = on_task(votes) & alike(scale, votes.label, label[votes.task])
    against = alike(scale, votes.label, opinion.label[votes.task])
    lead = np.bincount(votes.task, weighed.weight * (backing.astype(np.int64) - against), moment.tasks)
    disputed = by_people & (opinion.chance >= MODEL_IS_SURE) & ~alike(scale, opinion.label, label) & (lead < FIRM_LEAD)
    backers = np.bincount(votes.task[backing], minlength=moment.tasks)
    only_flagged = np.bincount(votes.task[backing & unreliable[votes.annotator]], minlength=moment.tasks) == backers
    suspicion = np.select(
        [
            outweighed,
            disputed,
            by_people & (status != Status.EXPERT) & (backers > 0) & only_flagged,
            earlier & (label == NO_LABEL) & (moment.answers > 1),
        ],
        [Suspicion.OUTWEIGHED, Suspicion.MODEL, Suspicion.FLAGGED, Suspicion.TIED],
        Suspicion.NONE,
    )
    by_consensus = np.isin(suspicion, (Suspicion.OUTWEIGHED, Suspicion.TIED))
    return suspicion, np.select([by_consensus, suspicion == Suspicion.MODEL], [plan.label, opinion.label], NO_LABEL)
