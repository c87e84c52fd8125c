"""The slow half of the core: annotators, classifier and calibration."""

import zlib
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core import classifier, regressor
from label_studio_quorum.core.annotators import Annotators, Fitting, assumed
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, log, normalised, softmax, sum_by
from label_studio_quorum.core.embedding import Embedding, embed
from label_studio_quorum.core.estimates import averages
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
        if not self.has_opinion.any():
            return None
        rows = np.minimum(tasks, self.basis.tasks - 1)
        has_opinion = self.has_opinion[rows] & (rows == tasks)
        return np.where(has_opinion[:, None], softmax(self.before_votes[rows]), np.nan)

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
    fitting = Fitting(votes, real, len(snapshot.last_active), scale)
    weight, final = say(votes, real)[:, None], final_votes(votes, real)

    def evidence() -> tuple[FloatArray, FloatArray]:
        of_votes = np.log(fitting.likelihood) * weight
        of_votes[final, votes.label[final]] += EXPERT_EVIDENCE
        return of_votes, sum_by(slot, of_votes, len(voted))

    def log_opinion(embedding: Embedding, rows: IntArray, taught: BoolArray) -> FloatArray:
        if scale:
            skill = fitting.annotators.skill
            heard = weight[:, 0] * (skill.at_vote @ LEVELS) / (skill.team @ LEVELS)
            average, noise = averages(scale, len(voted), slot, votes.label, heard)
            return regressor.log_opinion(
                embedding, rows, average[taught], (noise / np.bincount(slot, heard).clip(1e-6))[taught], scale
            )
        of_tasks = evidence()[1][taught]
        scores = classifier.held_out_scores(embedding, rows, softmax(log(prior) + of_tasks), prior)
        return classifier.calibrate(scores[rows], of_tasks, prior).apply(scores, prior)

    prior = habit = normalised(fitting.annotators.habit * real)
    before = np.tile(log(prior), (len(snapshot.tasks.deleted), 1))
    has_opinion = np.zeros(len(before), dtype=bool)
    for stage in range(3):
        if stage and embedding:
            row = find(embedding.tasks, voted)
            taught = (row >= 0) & (np.bincount(slot, weight[:, 0], len(voted)) > 0)
            if taught.sum() >= classifier.MIN_EXAMPLES:
                before[embedding.tasks] = log_opinion(embedding, row[taught], taught)
                has_opinion[embedding.tasks] = True
        for _ in range(ROUNDS):
            of_votes, of_tasks = evidence()
            belief = before[voted] + of_tasks
            fitting.step(softmax(belief[slot] - of_votes[fitting.own] * (fitting.own >= 0)[:, None]), prior)
            prior = normalised(softmax(log(habit) + of_tasks).sum(axis=0) + assumed(len(real), scale) * real)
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
        has_opinion=has_opinion,
        before_votes=before,
        vote_keys=keys[kept],
        vote_evidence=np.log(fitting.likelihood[kept]),
        vote_trust=annotators.skill.at_vote[kept] @ LEVELS,
    )


def _keys(votes: Votes, labels: int) -> IntArray:
    return pair_keys(votes.task, votes.annotator) * labels + votes.label
