"""Consensus on sets of choices, tick by tick. Three people can settle a set that none of them gave whole.

Each annotator has a chance of ticking a choice that applies, and one of ticking a choice that does not. Both are
estimated on the tasks that others answered too, as in Dawid and Skene (1979), and shrunk towards the team's.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.special import expit

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.core.beliefs import HEDGE
from label_studio_quorum.core.decide import SLACK
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.snapshot import Snapshot, Source
from label_studio_quorum.core.team import nobody_left
from label_studio_quorum.core.votes import real_labels, say
from label_studio_quorum.settings import Settings

ROUNDS = 8
USUAL_SLIP = 0.2
"""Before any overlap, a team is taken to miss this share of the right ticks, and to add as many wrong ones."""
PRIOR_TICKS = 8.0
"""What the team's rates count for in a person's, and `USUAL_SLIP` in the team's."""
WEIGHTY = 0.5
"""A vote carries weight if its annotator tells right ticks from wrong at least this well, beside the team."""


@dataclass(frozen=True)
class Pooled:
    """Arrays have shape (tasks,) unless they say otherwise."""

    chosen: csr_array
    """Shape (tasks, choices)."""
    confidence: FloatArray
    """That every choice is rightly ticked or left."""
    votes: IntArray
    weighty: IntArray
    differ: BoolArray
    """Not all of the votes are the same set."""
    carries_weight: BoolArray
    """Shape (annotators,)."""


def pool(snapshot: Snapshot, settings: Settings, ticked: csr_array, most: int | None) -> Pooled:
    """`ticked` has shape (votes, choices), and a set has at `most` so many ticks."""
    votes, tasks, choices = snapshot.votes, len(snapshot.tasks.deleted), ticked.shape[1]
    weight, entries = say(votes, real_labels(snapshot, settings)), coo_array(ticked)
    vote, choice = (axis[weight[entries.row] > 0].astype(np.int64) for axis in (entries.row, entries.col))
    # Only the pairs of a task and a choice that someone ticked are held, so a large taxonomy costs no more.
    keys, pair = np.unique(votes.task[vote] * choices + choice, return_inverse=True)
    task, option = np.divmod(keys, choices)
    count = np.bincount(votes.task[weight > 0], minlength=tasks)
    shared, people, who = weight * (count[votes.task] > 1), len(snapshot.last_active), votes.annotator

    share = (np.bincount(choice, weight[vote], choices) + 1 / choices) / (weight.sum() + 2)
    odds, usual = share / (1 - share), share.mean() / (1 - share.mean())
    unticked = np.maximum(odds.sum() - np.bincount(task, odds[option], tasks), 0)
    hit, slip = np.full(people, 1 - USUAL_SLIP), np.full(people, USUAL_SLIP * min(usual, 1))
    for _ in range(ROUNDS):
        left = np.log((1 - hit) / (1 - slip))
        silence = np.bincount(votes.task, weight * left[who], tasks)
        evidence = silence[task] + np.bincount(pair, (weight * (np.log(hit / slip) - left)[who])[vote], len(keys))
        chance = expit(np.log(odds[option]) + evidence)
        applying = np.minimum(np.bincount(task, chance, tasks) + unticked * np.exp(silence), choices)[votes.task]
        right, wrong = (np.bincount(who[vote], shared[vote] * part[pair], people) for part in (chance, 1 - chance))
        hit, team_hit = _shrunk(right, np.bincount(who, shared * applying, people), 1 - USUAL_SLIP, PRIOR_TICKS)
        chances = np.bincount(who, shared * (choices - applying), people)
        slip, team_slip = _shrunk(wrong, chances, USUAL_SLIP * min(usual, 1), PRIOR_TICKS / usual)
        slip = np.minimum(slip, hit)

    chance = expit(np.log(odds[option]) + HEDGE * evidence)
    nobody_ticked_none = np.bincount(votes.task, weight * (np.diff(ticked.indptr) == 0), tasks) == 0
    chosen = _chosen(task, chance, most, nobody_ticked_none)
    logs = np.bincount(task, np.log(np.maximum(np.where(chosen, chance, 1 - chance), 1e-12)), tasks)
    carries_weight = hit - slip >= WEIGHTY * (team_hit - team_slip)
    return Pooled(
        chosen=csr_array((np.ones(chosen.sum()), (task[chosen], option[chosen])), shape=(tasks, choices)),
        confidence=np.exp(logs - unticked * np.exp(HEDGE * silence)),
        votes=count,
        weighty=np.bincount(votes.task[(weight > 0) & carries_weight[who]], minlength=tasks),
        differ=np.bincount(task, np.bincount(pair, minlength=len(keys)) < count[task], tasks) > 0,
        carries_weight=carries_weight,
    )


def settle(snapshot: Snapshot, plan: Plan, pooled: Pooled, settings: Settings, now: float) -> tuple[Plan, BoolArray]:
    """Amend a plan that took each whole set for a label. Also returns the tasks whose answer is now the pooled one."""
    tasks = snapshot.tasks
    # Whole sets say all there is where every vote is the same, and the model has had its say in them.
    by_ticks = np.isin(plan.source, (Source.GUESS, Source.UNRESOLVED)) | (
        (plan.source == Source.AGREED) & pooled.differ
    )
    by_ticks &= (pooled.votes > 1) & ~tasks.deleted
    plan = replace(plan, confidence=np.where(by_ticks, pooled.confidence, plan.confidence))
    if settings.method != "quorum":
        return plan, by_ticks

    doubt = (1 - settings.agreement) * np.where(tasks.source == Source.AGREED, SLACK, 1)
    agreed = (1 - pooled.confidence <= doubt) & (pooled.weighty >= max(2, settings.min_votes))
    stuck = (pooled.weighty >= settings.max_votes) | (tasks.finished_before & (not settings.review_existing))
    stuck |= tasks.exhausted
    wanted = np.where(by_ticks, ~agreed & ~stuck, (plan.source == Source.GUESS) & ~tasks.deleted)
    stuck |= nobody_left(snapshot, pooled.carries_weight, wanted, now)
    source = np.select(
        [~by_ticks | plan.audited, agreed, stuck], [plan.source, Source.AGREED, Source.UNRESOLVED], Source.GUESS
    )
    reopened = np.flatnonzero((source == Source.GUESS) & (plan.source != Source.GUESS))
    queue = np.append(reopened, plan.queue[source[plan.queue] == Source.GUESS])
    return replace(plan, source=source, queue=queue), by_ticks


def _shrunk(times: NDArray[Any], chances: NDArray[Any], usual: float, strength: float) -> tuple[FloatArray, float]:
    """Each annotator's rate, and the team's."""
    team = (times.sum() + strength * usual) / (chances.sum() + strength)
    return np.clip((times + strength * team) / (chances + strength), 1e-9, 0.995), float(team)


def _chosen(task: IntArray, chance: FloatArray, most: int | None, needs_one: BoolArray) -> BoolArray:
    """People who each tick another choice have not agreed that none applies. `task` is ascending."""
    rank = np.empty(len(task), dtype=np.int64)
    rank[np.lexsort((-chance, task))] = np.arange(len(task)) - np.searchsorted(task, task)
    return np.asarray(((chance > 0.5) & (rank < (most or len(task)))) | ((rank == 0) & needs_one[task]))
