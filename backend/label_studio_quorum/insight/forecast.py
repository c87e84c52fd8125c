"""The votes still needed, at the agreement in force and at others, found by playing the rest of the project out.

The model is held as it is, so what it will yet learn or label comes off the result.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.insight.plays import default_plays, paper_plays
from label_studio_quorum.insight.weights import Weighed

AGREEMENTS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
PAPER_LEVELS = (1, 1.5, 2, 2.5, 3, 4, 5)
PLAYS = 1000
"""For the open tasks, and as many for the closed ones."""
LONGEST_PLAY = 25


@dataclass(frozen=True)
class Outcome:
    """Of running the project to its end at one level. Machine and expert labels are left out."""

    level: float
    votes: int
    """Still needed, with their checks."""
    reopened: int
    unresolved: int
    wrong: float
    """The share of labels that Quorum would itself expect to be wrong."""


@dataclass(frozen=True)
class Forecast:
    votes_needed: int
    setting: str
    """`agreement`, or a paper's `agreement_level`."""
    level: float
    outcomes: tuple[Outcome, ...]
    """Empty where the level changes nothing, as under a budget."""


def forecast(moment: Moment, weighed: Weighed, alpha: float | None) -> Forecast:
    settings, plan, tasks = moment.settings, moment.plan, moment.snapshot.tasks
    is_default = settings.method == "quorum"
    setting, level = ("agreement", settings.agreement) if is_default else ("agreement_level", _paper_level(moment))
    left = budget_left(moment.snapshot, settings)
    if left is not None and is_default:
        return Forecast(left if len(plan.queue) else 0, setting, level, ())
    may_change = ~tasks.deleted & ~(tasks.finished_before & (not settings.review_existing))
    closed = np.flatnonzero(np.isin(plan.source, (Source.AGREED, Source.UNRESOLVED)) & may_change)
    waiting = np.flatnonzero((plan.source == Source.GUESS) & ~tasks.deleted) if _asks_all(moment) else plan.queue
    if not len(closed) + len(waiting):
        return Forecast(0, setting, level, ())
    levels = np.unique([level, *(AGREEMENTS if is_default else _paper_levels(moment))]).astype(np.float64)
    samples = _sample(moment, waiting), _sample(moment, closed)
    played, stands_for = np.concatenate([one[0] for one in samples]), np.concatenate([one[1] for one in samples])
    votes, reopened, unresolved, wrong = _play(moment, weighed, alpha, played, levels, level) @ stands_for
    if moment.snapshot.can_check and (is_default or settings.recipe.voting == "trust_weighted"):
        votes /= 1 - settings.check_rate
    wrong /= stands_for.sum()
    outcomes = tuple(
        Outcome(float(one), round(votes[at]), round(reopened[at]), round(unresolved[at]), float(wrong[at]))
        for at, one in enumerate(levels)
    )
    needed = next(outcome.votes for outcome in outcomes if outcome.level == level)
    return Forecast(needed if left is None else min(needed, left), setting, level, outcomes)


def _paper_level(moment: Moment) -> float:
    return float(moment.settings.recipe.agreement_level)


def _paper_levels(moment: Moment) -> list[float]:
    in_parts = moment.settings.recipe.sums_trust
    return [level for level in PAPER_LEVELS if level <= moment.settings.max_votes and (in_parts or level % 1 == 0)]


def _asks_all(moment: Moment) -> bool:
    """Whether the tasks that are parked will get their turn."""
    rounds = moment.state.rounds
    return rounds is not None and rounds.step != "ended" and moment.settings.recipe.asks_people


def _sample(moment: Moment, tasks: IntArray) -> tuple[IntArray, FloatArray]:
    """About `PLAYS` tasks, spread evenly from the least to the most certain, and how many tasks each stands for."""
    count = PLAYS if len(tasks) > PLAYS else len(tasks) * (PLAYS // max(len(tasks), 1))
    step = len(tasks) / max(count, 1)
    ordered = tasks[np.argsort(moment.plan.confidence[tasks], kind="stable")]
    return ordered[((np.arange(count) + 0.5) * step).astype(np.int64)], np.full(count, step)


def _play(
    moment: Moment, weighed: Weighed, alpha: float | None, tasks: IntArray, levels: FloatArray, in_force: float
) -> FloatArray:
    """The votes that each play takes, and whether it reopens, ends unresolved and ends wrong. Shape (4, levels, plays).

    One series of votes serves every level, so the levels differ by no chance of the draw.
    """
    votes, settings, source = moment.snapshot.votes, moment.settings, moment.plan.source[tasks]
    rng = np.random.default_rng([moment.snapshot.seed, 70])
    if isinstance(moment.model, PaperModel):
        standings = paper_plays(moment, weighed.weight, alpha, tasks, rng)
    else:
        standings = default_plays(moment, moment.model, tasks, rng)
    able = np.count_nonzero(moment.carries_weight[np.unique(votes.annotator)])
    most = min(settings.max_votes, able or settings.max_votes)

    is_open, level = source == Source.GUESS, levels[:, None]
    running, result = np.ones((len(levels), len(tasks)), dtype=bool), np.zeros((4, len(levels), len(tasks)))
    for step, now in enumerate(standings):
        reached = (now.amount >= level - voting.TINY) & (now.heard >= settings.min_votes)
        spent = (now.heard >= most) | (source == Source.UNRESOLVED) | (step == LONGEST_PLAY)
        if not step:
            # The plan knows better than this rule what is open today.
            reached = np.where(is_open, reached & (level < in_force), reached)
            reached = np.where(source == Source.AGREED, reached | (level <= in_force), reached)
            reached &= ~((source == Source.UNRESOLVED) & (level >= in_force))
            spent &= ~is_open
            result[1] = ~is_open & ~reached & ~spent
        ends = running & (reached | spent)
        running &= ~ends
        result[0] += running
        result[2] += ends & ~reached
        result[3] += ends * (1 - now.sure)
        if not running.any():
            break
    return result
