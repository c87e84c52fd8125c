"""How each vote looks beside the rest of the evidence on its task."""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, parts, softmax, take
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.pooling import Pool, pool
from label_studio_quorum.core.scale import Scale, best_label, chance_of
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.votes import final_votes, own_vote, say

CLEAR = 0.7
"""Agreement is only counted where the others are this sure: differing from a toss-up says nothing."""


@dataclass(frozen=True)
class Views:
    """Arrays have shape (votes,) unless they say otherwise."""

    said: Pool
    evidence: FloatArray
    """Shape (votes, labels). Its log likelihood under each label, whatever its weight."""
    trust: FloatArray
    """Its annotator's, when they gave it."""
    own: IntArray
    """Their vote on the task itself, or -1."""
    verdict: IntArray
    """The task's label without them."""
    clear: BoolArray
    """That verdict is no toss-up."""
    right: FloatArray
    """The chance that the vote is right, on all the evidence."""


def views(snapshot: Snapshot, model: Model, real: BoolArray, scale: Scale | None) -> Views:
    votes, tasks = snapshot.votes, len(snapshot.tasks.deleted)
    (evidence, trust), own, start = model.weigh(votes), own_vote(votes), model.start(tasks)
    start = start.astype(evidence.dtype, copy=False)
    said = pool(votes, (evidence, trust), say(votes, real), final_votes(votes, real), model.annotators, tasks)
    verdict, clear = np.empty(len(votes), dtype=np.int64), np.empty(len(votes), dtype=bool)
    for part in parts(*evidence.shape):
        others = softmax(take(start, votes.task[part]) + said.without(own, part))
        verdict[part], clear[part] = verdicts(scale, others)
    everyone = softmax(start + said.by_task())
    right = np.minimum(everyone @ scale.close, 1) if scale else everyone
    return Views(said, evidence, trust, own, verdict, clear, right[votes.task, votes.label])


def verdicts(scale: Scale | None, beliefs: FloatArray) -> tuple[IntArray, BoolArray]:
    """Each row's label, and whether it is clear."""
    label = best_label(scale, beliefs)
    return label, chance_of(scale, beliefs, label) >= CLEAR
