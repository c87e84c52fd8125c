"""Where the next vote helps most."""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.beliefs import Beliefs
from label_studio_quorum.core.learn import Model
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.votes import on_task
from label_studio_quorum.settings import Settings

INTRODUCTION = 10
"""Once a newcomer has answered this many tasks, those get their second vote early, since trust is learnt from overlap.
Someone who only passes by is not worth the votes."""


def usefulness(
    snapshot: Snapshot, model: Model, beliefs: Beliefs, gain: FloatArray, settings: Settings, is_open: BoolArray
) -> FloatArray:
    """Higher comes first, and all are below 3. Shape (tasks,)."""
    luck = np.random.default_rng([snapshot.seed, 20]).random(len(beliefs.label))
    if settings.order == "random":
        return luck
    if settings.order == "least_certain":
        value = 1 - beliefs.confidence
    elif settings.order == "medium_certain":
        value = 1 - np.abs(beliefs.confidence - np.median(beliefs.confidence[is_open] if is_open.any() else 0))
    else:
        value = gain.copy()
        if settings.budget is None:
            value[_introductions(snapshot, beliefs)] += 2
    if model.embedding:
        regions = np.flatnonzero(unexplored(model, beliefs))
        first = model.embedding.typical[regions]
        value[first] = np.where(beliefs.answers[first] == 0, 2 - regions / len(model.embedding.typical), value[first])
    return value + 1e-9 * luck


def unexplored(model: Model, beliefs: Beliefs) -> BoolArray:
    """For each region of the features, whether it holds no vote that carries weight."""
    assert model.embedding
    embedding = model.embedding
    return np.asarray(np.bincount(embedding.region, beliefs.weighty[embedding.tasks], len(embedding.typical)) == 0)


def _introductions(snapshot: Snapshot, beliefs: Beliefs) -> IntArray:
    votes = snapshot.votes
    counted = on_task(votes)
    overlaps = np.bincount(votes.annotator, counted & (beliefs.answers > 1)[votes.task])
    due = (overlaps < INTRODUCTION) & (np.bincount(votes.annotator, counted) >= INTRODUCTION)
    return np.unique(votes.task[counted & due[votes.annotator]])
