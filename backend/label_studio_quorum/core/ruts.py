"""Runs of one answer, which are a sign of clicking without looking."""

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.snapshot import Votes

RUT = 0.005
"""After a run of equal answers that is this unlikely, someone careless gives the same again half of the time."""


def in_a_rut(votes: Votes, ages: IntArray, habit: FloatArray) -> FloatArray:
    """How many times likelier each answer is as a careless one, given the annotator's last answers."""
    order = np.empty(len(votes), dtype=np.int64)
    order[np.cumsum(np.bincount(votes.annotator))[votes.annotator] - 1 - ages] = np.arange(len(votes))
    same = (np.diff(votes.label[order], prepend=-1) == 0) & (np.diff(votes.annotator[order], prepend=-1) == 0)
    place = np.arange(len(votes))
    run = place + 1 - np.maximum.accumulate(np.where(same, 0, place))
    share = habit[votes.label[order]]
    # Only the start of a run counts, in case its tasks were picked by hand. Where one answer is by far the
    # commonest, people differ too much in how readily they give the others for any run to count.
    suspect = (share**run < RUT) & (share**run > RUT**3) & (habit.max() < 2 / 3)
    after_a_run = np.roll(suspect, 1) & (np.diff(ages[order], prepend=-1) == -1)
    factor = np.empty(len(votes))
    factor[order] = np.where(after_a_run, (1 + same / share) / 2, 1)
    return factor
