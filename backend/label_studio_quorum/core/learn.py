"""The slow half of the core: annotators, classifier and calibration."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core import classifier, regressor
from label_studio_quorum.core.annotators import Annotators
from label_studio_quorum.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    blank,
    distinct,
    find,
    known_rows,
    log,
    normalised,
    softmax,
    stable_order,
    take,
)
from label_studio_quorum.core.embedding import Embedding, embed
from label_studio_quorum.core.estimates import Usual, averages, estimate
from label_studio_quorum.core.fitting import Fitting
from label_studio_quorum.core.head_start import moved
from label_studio_quorum.core.inputs import input_weights
from label_studio_quorum.core.pooling import Pool, pool
from label_studio_quorum.core.prevalence import assumed, evened
from label_studio_quorum.core.ridge import MIN_EXAMPLES, Head
from label_studio_quorum.core.scale import scale_of
from label_studio_quorum.core.snapshot import Snapshot, Votes
from label_studio_quorum.core.votes import final_votes, on_task, pair_keys, real_labels, say, some_of
from label_studio_quorum.settings import Settings

ROUNDS = 2
"""Steps of inference between two fits of the classifier."""
MANY_VOTES = 100_000
"""With more, inference gets a head start, and stops once it has `SETTLED`."""
SETTLED = 0.02
"""How far the first step may move the beliefs. It is shared among the steps, as a slow approach has further to go."""
MANY_TASKS = 10_000
SAMPLE_TASKS = 5000


@dataclass(frozen=True)
class Basis:
    """What a model was learnt from."""

    labels: tuple[str, ...]
    settings: Settings
    tasks: int
    deleted: int
    known: int
    width: int
    votes: int
    expert_votes: int
    checksum: int

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> "Basis":
        votes, features = snapshot.votes, snapshot.features
        return cls(
            labels=snapshot.labels,
            settings=settings,
            tasks=len(snapshot.tasks.deleted),
            deleted=int(np.count_nonzero(snapshot.tasks.deleted)),
            known=int(features.known.sum()) if features else 0,
            width=features.values.shape[1] if features else 0,
            votes=len(votes),
            expert_votes=int(votes.expert.sum()),
            checksum=zlib.crc32(np.sort(_keys(votes, len(snapshot.labels))).data),
        )


@dataclass(frozen=True)
class Model:
    basis: Basis
    prior: FloatArray
    """Shape (labels,). Zero for a decoy."""
    annotators: Annotators
    embedding: Embedding | None
    head: Head | None
    """From the embedding to the labels' log probabilities or, on a scale, to the number."""
    has_opinion: BoolArray
    """Shape (tasks,)."""
    before_votes: FloatArray
    """Shape (tasks, labels). Log belief from the classifier, or from the prior where that has no opinion."""
    vote_keys: IntArray
    """The votes that it was learnt from, sorted."""
    vote_evidence: FloatArray
    vote_trust: FloatArray
    usual: Usual | None = None
    """On a scale with many tasks, this is fixed until the next model, so that a vote moves no task but its own."""

    def opinion(self, tasks: IntArray) -> FloatArray | None:
        """The classifier's distribution, shape (n, labels), never trained on that task. NaN where it has none."""
        logs = known_rows(self.before_votes, self.has_opinion, tasks)
        return None if logs is None else softmax(logs)

    def start(self, tasks: int, first: int = 0) -> FloatArray:
        """`before_votes`, from the task `first` on, for a project that has since grown to `tasks`."""
        logs, known = blank(tasks - first, len(self.prior)), self.before_votes[first:tasks]
        logs[: len(known)], logs[len(known) :] = known, log(self.prior)
        return logs

    def weigh(self, votes: Votes) -> tuple[FloatArray, FloatArray]:
        """Each vote's log likelihood under each label, and its annotator's trust when they gave it. Read only."""
        keys = _keys(votes, len(self.prior))
        first = int(np.searchsorted(self.vote_keys, keys[:1]).sum())
        if np.array_equal(keys, self.vote_keys[run := slice(first, first + len(keys))]):
            return self.vote_evidence[run], self.vote_trust[run]
        at = find(self.vote_keys, keys)
        if len(self.vote_keys):
            evidence, trust = take(self.vote_evidence, at), self.vote_trust[at]
        else:
            evidence, trust = blank(len(votes), len(self.prior)), np.empty(len(votes))
        if len(new := np.flatnonzero(at < 0)):
            evidence[new] = np.log(self.annotators.likelihood(votes.annotator[new], votes.label[new]))
            trust[new] = self.annotators.trust(votes.annotator[new])
        return evidence, trust


def learn(snapshot: Snapshot, settings: Settings, previous: Model | None = None) -> Model:
    """Passing the `previous` model changes nothing in the result, but saves most of the work on features."""
    real, scale = real_labels(snapshot, settings), scale_of(snapshot, settings)
    deleted = snapshot.tasks.deleted
    earlier = previous.embedding if previous else None
    embedding = embed(snapshot.features, deleted, snapshot.seed, earlier, input_weights(snapshot, real))
    votes, final = _by_task(snapshot.votes, real)
    many = len(votes) > MANY_VOTES
    fitting = Fitting(replace(snapshot, votes=votes), real, scale, many)
    (voted, slot), weight = distinct(votes.task), say(votes, real)

    def pooled() -> Pool:
        weighed = fitting.evidence, fitting.trust
        return pool(replace(votes, task=slot), weighed, weight, final, fitting.annotators, len(voted))

    def train(embedding: Embedding, rows: IntArray, taught: BoolArray) -> tuple[Head, FloatArray]:
        if scale:
            average, noise, _ = averages(scale, len(voted), slot, votes.label, said.heard)
            noise = noise / np.bincount(slot, said.heard).clip(1e-6)
            return regressor.train(embedding, rows, average[taught], noise[taught], scale)
        head = classifier.train(embedding, rows, said.by_task()[taught], prior)
        return head, head.held_out

    def without_own(part: slice) -> FloatArray:
        return softmax(take(before, votes.task[part]) + said.without(fitting.own, part))

    def shares(beliefs: FloatArray) -> FloatArray:
        counted = normalised(beliefs + assumed(len(real), scale) * real)
        return counted if scale else evened(counted)

    def by_the_votes(of_tasks: FloatArray) -> FloatArray:
        # Starting each time from the answers' shares keeps a rare label from feeding on its own rarity.
        return shares(softmax(log(habit).astype(of_tasks.dtype) + of_tasks).sum(axis=0, dtype=np.float64))

    # The order of the queue gives people other tasks than a random sample would, so `dealt` is not `prior`.
    habit = normalised(fitting.annotators.habit * real)
    said = pooled()
    dealt = prior = by_the_votes(said.by_task()) if many else habit
    before = blank(len(deleted), len(real), fitting.evidence.dtype)
    before[:] = log(prior)
    has_opinion, head, settled = np.zeros(len(before), dtype=bool), None, False
    hurry, steps = len(voted) > MANY_TASKS, 0
    for stage in range(3):
        if stage and embedding:
            row = find(embedding.tasks, voted)
            taught = (row >= 0) & (np.bincount(slot, weight, len(voted)) > 0)
            if hurry and stage == 1:
                # The first classifier only helps to judge the annotators, and a sample will do for that.
                taught &= np.cumsum(taught) % (1 + taught.sum() // SAMPLE_TASKS) == 0
            if taught.sum() >= MIN_EXAMPLES:
                head, before[embedding.tasks] = train(embedding, row[taught], taught)
                has_opinion[embedding.tasks], settled = True, False
        for _ in range(1 if hurry and head and stage == 2 else ROUNDS):
            if settled:
                break
            of_tasks = said.by_task()
            fitting.step(without_own, dealt)
            said, steps = pooled(), steps + 1
            settled = many and moved(of_tasks, said.by_task()) < SETTLED / steps
            if head and not scale:
                of_voted, unvoted = softmax(take(before, voted) + of_tasks), ~deleted
                unvoted[voted] = False
                dealt = shares(of_voted.sum(axis=0))
                prior = shares(~deleted[voted] @ of_voted + unvoted @ softmax(before))
            else:
                dealt = prior = by_the_votes(of_tasks)
            np.copyto(before, log(prior), where=~has_opinion[:, None])

    usual = None
    if scale and len(before) > MANY_TASKS:
        usual = estimate(scale, softmax(before), votes.task, votes.label, said.heard).usual
    kept = np.flatnonzero(on_task(votes))
    return Model(
        basis=Basis.of(snapshot, settings),
        prior=prior,
        annotators=fitting.annotators.in_precision(np.float64),
        embedding=embedding,
        head=head,
        has_opinion=has_opinion,
        before_votes=before,
        vote_keys=_keys(votes, len(real))[kept],
        vote_evidence=take(fitting.evidence, kept) if len(kept) < len(votes) else fitting.evidence,
        vote_trust=fitting.trust[kept],
        usual=usual,
    )


def _by_task(votes: Votes, real: BoolArray) -> tuple[Votes, IntArray]:
    """The votes in order of task and annotator, and which of them are final."""
    keys, final = pair_keys(votes.task, votes.annotator), np.zeros(len(votes), dtype=bool)
    final[final_votes(votes, real)] = True
    order = slice(None) if (keys[1:] >= keys[:-1]).all() else stable_order(keys)
    return some_of(votes, order), np.flatnonzero(final[order])


def _keys(votes: Votes, labels: int) -> IntArray:
    return pair_keys(votes.task, votes.annotator) * labels + votes.label
