"""How the votes on a task add up. They are not independent, as a hard task fools several people alike."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.annotators import Annotators
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, sum_by, take
from label_studio_quorum.core.snapshot import Votes

EXPERT_EVIDENCE = 30.0
KINSHIP = 0.05
"""The correlation of two votes' errors. Five votes then tell as much as 4.2 independent ones."""


@dataclass(frozen=True)
class Pool:
    """Votes, weighed and added up by task. Arrays have shape (votes,) unless they say otherwise."""

    votes: Votes
    weight: FloatArray
    """From 0 to 1, before trust."""
    heard: FloatArray
    """How much of a typical vote each is."""
    weighty: BoolArray
    """It carries weight."""
    evidence: FloatArray
    """Shape (votes, labels). What it adds to the log likelihood of each label."""
    total: FloatArray
    """Shape (tasks, labels)."""
    voices: FloatArray
    """Shape (tasks,). A careless vote says nothing, and so repeats nothing either: it is no voice."""

    def by_task(self) -> FloatArray:
        """Each task's log likelihood under each label. Shape (tasks, labels)."""
        return _discounted(self.total, self.voices)

    def without(self, own: IntArray, part: slice) -> FloatArray:
        """The same for the task of each vote in `part`, less its annotator's `own` vote. Shape (n, labels)."""
        task, own = self.votes.task[part], own[part]
        evidence = take(self.total, task)
        evidence -= self.evidence[part]
        # A check adds nothing to the task itself, but its annotator may have a vote there.
        checks = np.flatnonzero((self.weight[part] == 0) & (own >= 0))
        evidence[checks] -= self.evidence[own[checks]]
        return _discounted(evidence, self.voices[task] - np.minimum(self.heard[own], 1) * (own >= 0))


def pool(
    votes: Votes,
    weighed: tuple[FloatArray, FloatArray],
    weight: FloatArray,
    final: IntArray,
    team: Annotators,
    tasks: int,
) -> Pool:
    """`weighed` is each vote's log likelihood under each label, and its annotator's trust when they gave it."""
    evidence, trust = weighed
    if len(final) or (weight != 1).any():
        evidence = evidence * weight.astype(evidence.dtype, copy=False)[:, None]
        evidence[final, votes.label[final]] += EXPERT_EVIDENCE
    heard = weight * team.relative(trust)
    return Pool(
        votes=votes,
        weight=weight,
        heard=heard,
        weighty=(weight > 0) & (team.carries_weight(votes.annotator, trust) | votes.expert),
        evidence=evidence,
        total=sum_by(votes.task, evidence, tasks),
        voices=np.bincount(votes.task, np.minimum(heard, 1), tasks).astype(np.float64),
    )


def _discounted(evidence: FloatArray, voices: FloatArray) -> FloatArray:
    return np.asarray(evidence * (1 / (1 + KINSHIP * np.maximum(voices - 1, 0))).astype(evidence.dtype)[:, None])
