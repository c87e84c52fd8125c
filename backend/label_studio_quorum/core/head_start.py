"""A rough first fit of very many votes, from which one step of the real inference is usually enough.

It is Dawid and Skene's expectation maximisation, shrunk towards a newcomer's confusions. All that it knows of a vote is
who gave which answer, so a round is two sparse products. A vote has a say in its own weight here, so nothing is decided
before the step has weighed them all again.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from label_studio_quorum.core.annotators import Annotators, Leaning, Quirks
from label_studio_quorum.core.arrays import (
    FloatArray,
    IntArray,
    laid_out,
    log,
    normalised,
    parts,
    softmax,
    sum_by,
    take,
)
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS

MOST_ROUNDS = 12
SETTLED = 0.002
WATCHED = 20_000
"""Tasks enough to tell how far inference has still to go."""


def head_start(
    team: Annotators, answers: IntArray, answer: IntArray, task: IntArray, weight: FloatArray, shares: FloatArray
) -> Annotators:
    """`team` with confusions for these `answers`. Each vote, in order of `task`, has its place in them and a weight."""
    counts = np.bincount(task)
    # A lone vote can only confirm whatever is believed of its annotator.
    compared = (np.bincount(task, weight) > 1).astype(weight.dtype)
    starts = np.append(0, np.cumsum(counts))
    votes = csr_array((weight * compared[task], answer, starts), shape=(len(counts), len(answers)))
    confusions = np.zeros((len(answers), len(shares)), weight.dtype)
    team, earlier = replace(team, answers=answers, confusions=confusions).in_precision(weight.dtype), None
    for _ in range(MOST_ROUNDS if compared.any() else 0):
        logs = laid_out(votes @ _evidence(team))
        logs += log(shares).astype(weight.dtype)
        if earlier is not None and moved(earlier, logs) < SETTLED:
            break
        earlier, beliefs = logs, softmax(logs)
        shares, confusions = normalised(compared @ beliefs), votes.T @ beliefs
        team = replace(team, confusions=confusions, seen=sum_by(answers // len(shares), confusions, len(team.work)))
    return team


def _evidence(team: Annotators) -> FloatArray:
    """The log likelihood of each of the `answers` under each label, from a newcomer with no leaning."""
    evidence, (who, label) = np.empty_like(team.confusions), np.divmod(team.answers, len(team.habit))
    for part in parts(*evidence.shape):
        one = np.ones(len(who[part]), evidence.dtype)
        sure, attentive = (one * float(team.skill.team @ states) for states in (LEVELS, ATTENTIVE))
        quirks = Quirks(Leaning(one, one[:, None], one), team.confusions[part], take(team.seen, who[part]))
        evidence[part] = np.log(team.likelihood_given(sure, attentive, quirks, label[part]))
    return evidence


def moved(before: FloatArray, after: FloatArray) -> float:
    """How much of a task's belief went to other labels, on average. Both are logarithms, of shape (tasks, labels)."""
    some = slice(None, None, 1 + len(before) // WATCHED)
    old, new = (softmax(laid_out(logs[some])) for logs in (before, after))
    return float(np.abs(new - old).sum()) / 2 / len(old)
