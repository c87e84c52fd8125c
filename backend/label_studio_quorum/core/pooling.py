"""How the votes on a task add up. They are not independent, as a hard task fools several people alike."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray, sum_by

KINSHIP = 0.05
"""The correlation of two votes' errors. Five votes then tell as much as 4.2 independent ones."""


def pooled(task: IntArray, evidence: FloatArray, heard: FloatArray, tasks: int) -> FloatArray:
    """Each task's log likelihood under each label, from the votes' own. Shape (tasks, labels).

    `heard` is how much of a voice each vote is: a careless one says nothing, and so repeats nothing either.
    """
    voices = np.bincount(task, np.minimum(heard, 1), tasks).astype(np.float64)
    return _discounted(sum_by(task, evidence, tasks), voices)


def pooled_without(task: IntArray, evidence: FloatArray, heard: FloatArray, own: IntArray) -> FloatArray:
    """The same for each vote's task, less the vote at `own` unless that is -1. Shape (votes, labels)."""
    tasks, voted, heard = int(task.max(initial=0)) + 1, own >= 0, np.minimum(heard, 1)
    return _discounted(
        sum_by(task, evidence, tasks)[task] - evidence[own] * voted[:, None],
        np.bincount(task, heard, tasks)[task] - heard[own] * voted,
    )


def _discounted(evidence: FloatArray, voices: FloatArray) -> FloatArray:
    return np.asarray(evidence / (1 + KINSHIP * np.maximum(voices - 1, 0))[:, None])
