"""The slow half of the core: annotators, classifier and calibration."""

import zlib
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core import classifier, regressor
from label_studio_quorum.core.annotators import Annotators
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, known_rows, log, normalised, softmax
from label_studio_quorum.core.embedding import Embedding, embed
from label_studio_quorum.core.estimates import averages
from label_studio_quorum.core.fitting import Fitting
from label_studio_quorum.core.pooling import pooled, pooled_without
from label_studio_quorum.core.prevalence import assumed, evened
from label_studio_quorum.core.ridge import MIN_EXAMPLES, Head
from label_studio_quorum.core.scale import scale_of
from label_studio_quorum.core.skill import LEVELS
from label_studio_quorum.core.snapshot import Snapshot, Votes
from label_studio_quorum.core.votes import final_votes, on_task, pair_keys, real_labels, say
from label_studio_quorum.settings import Settings

ROUNDS = 2
"""Steps of inference between two fits of the classifier."""
EXPERT_EVIDENCE = 30.0


@dataclass(frozen=True)
class Basis:
    """What a model was learnt from."""

    labels: tuple[str, ...]
    settings: Settings
    tasks: int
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

    def opinion(self, tasks: IntArray) -> FloatArray | None:
        """The classifier's distribution, shape (n, labels), never trained on that task. NaN where it has none."""
        logs = known_rows(self.before_votes, self.has_opinion, tasks)
        return None if logs is None else softmax(logs)

    def start(self, tasks: int) -> FloatArray:
        """`before_votes` for a project that has since grown to `tasks`."""
        return np.vstack([self.before_votes, np.tile(log(self.prior), (tasks - self.basis.tasks, 1))])

    def weigh(self, votes: Votes) -> tuple[FloatArray, FloatArray]:
        """Each vote's log likelihood under each label, and its annotator's trust when they gave it."""
        at = find(self.vote_keys, _keys(votes, len(self.prior)))
        new = at < 0
        evidence, trust = np.empty((len(votes), len(self.prior))), np.empty(len(votes))
        evidence[~new], trust[~new] = self.vote_evidence[at[~new]], self.vote_trust[at[~new]]
        evidence[new] = np.log(self.annotators.likelihood(votes.annotator[new], votes.label[new]))
        trust[new] = self.annotators.trust(votes.annotator[new])
        return evidence, trust


def learn(snapshot: Snapshot, settings: Settings, previous: Model | None = None) -> Model:
    """Passing the `previous` model changes nothing in the result, but saves most of the work on features."""
    votes, real = snapshot.votes, real_labels(snapshot, settings)
    scale = scale_of(snapshot, settings)
    embedding = embed(snapshot.features, snapshot.seed, previous.embedding if previous else None)
    voted, slot = np.unique(votes.task, return_inverse=True)
    fitting = Fitting(snapshot, real, scale)
    weight, final = say(votes, real), final_votes(votes, real)

    def evidence() -> tuple[FloatArray, FloatArray]:
        """Each vote's log likelihood under each label, and how much of a typical vote it is."""
        of_votes, team = np.log(fitting.likelihood) * weight[:, None], fitting.annotators
        of_votes[final, votes.label[final]] += EXPERT_EVIDENCE
        return of_votes, weight * team.relative(team.skill.at_vote @ LEVELS)

    def train(embedding: Embedding, rows: IntArray, taught: BoolArray) -> tuple[Head, FloatArray]:
        of_votes, heard = evidence()
        if scale:
            average, noise = averages(scale, len(voted), slot, votes.label, heard)
            noise = noise / np.bincount(slot, heard).clip(1e-6)
            return regressor.train(embedding, rows, average[taught], noise[taught], scale)
        head = classifier.train(embedding, rows, pooled(slot, of_votes, heard, len(voted))[taught], prior)
        return head, head.held_out

    def shares(beliefs: FloatArray) -> FloatArray:
        counted = normalised(beliefs.sum(axis=0) + assumed(len(real), scale) * real)
        return counted if scale else evened(counted)

    # The order of the queue gives people other tasks than a random sample would, so `dealt` is not `prior`.
    dealt = prior = habit = normalised(fitting.annotators.habit * real)
    before = np.tile(log(prior), (len(snapshot.tasks.deleted), 1))
    has_opinion, head = np.zeros(len(before), dtype=bool), None
    for stage in range(3):
        if stage and embedding:
            row = find(embedding.tasks, voted)
            taught = (row >= 0) & (np.bincount(slot, weight, len(voted)) > 0)
            if taught.sum() >= MIN_EXAMPLES:
                head, before[embedding.tasks] = train(embedding, row[taught], taught)
                has_opinion[embedding.tasks] = True
        for _ in range(ROUNDS):
            of_votes, heard = evidence()
            fitting.step(softmax(before[votes.task] + pooled_without(slot, of_votes, heard, fitting.own)), dealt)
            of_tasks = pooled(slot, of_votes, heard, len(voted))
            if head and not scale:
                beliefs = softmax(before)
                beliefs[voted] = softmax(before[voted] + of_tasks)
                dealt, prior = shares(beliefs[voted]), shares(beliefs[~snapshot.tasks.deleted])
            else:
                # Starting each time from the answers' shares keeps a rare label from feeding on its own rarity.
                dealt = prior = shares(softmax(log(habit) + of_tasks))
            before[~has_opinion] = log(prior)

    keys = _keys(votes, len(real))
    kept = np.flatnonzero(on_task(votes))
    kept = kept[np.argsort(keys[kept])]
    annotators = fitting.annotators
    return Model(
        basis=Basis.of(snapshot, settings),
        prior=prior,
        annotators=annotators,
        embedding=embedding,
        head=head,
        has_opinion=has_opinion,
        before_votes=before,
        vote_keys=keys[kept],
        vote_evidence=np.log(fitting.likelihood[kept]),
        vote_trust=annotators.skill.at_vote[kept] @ LEVELS,
    )


def _keys(votes: Votes, labels: int) -> IntArray:
    return pair_keys(votes.task, votes.annotator) * labels + votes.label
