"""The votes still needed, at the agreement in force and at others, found by playing the rest of the project out.

Each task's right label is drawn from what is believed now, and votes are drawn from the people who are at work. The
model is held as it is, so what it will yet learn or label comes off the result.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, log, normalised, softmax
from label_studio_quorum.core.papers import voting
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.scale import best_label, chance_of
from label_studio_quorum.core.snapshot import Purpose, Source, Votes
from label_studio_quorum.core.votes import budget_left, on_task, pair_keys
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.insight.weights import FAINT, Weighed

AGREEMENTS = (0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99)
PAPER_LEVELS = (1, 1.5, 2, 2.5, 3, 4, 5)
PLAYS = 1000
"""For the open tasks, and as many for the closed ones."""
LONGEST_PLAY = 25
RECENT_VOTES = 300
VOTERS = 20
AGAIN = 1e-3
"""Nobody votes on a task twice, but once all the `VOTERS` have, they stand in for the rest of the team."""
ASSUMED_ALPHA = 0.6
_MIDDLES = (np.arange(VOTERS) + 0.5) / VOTERS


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


@dataclass(frozen=True)
class _Team:
    """Who gives the next votes. Arrays have shape (voters,) unless they say otherwise."""

    annotator: IntArray
    share: FloatArray
    weight: FloatArray
    answers: FloatArray
    """Shape (voters, labels, labels). The chance of each answer (last) to a task of each label."""
    evidence: FloatArray
    """The same shape. What each answer (middle) adds to the log belief in each label."""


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
    recipe = moment.settings.recipe
    in_parts = (recipe.close_on, recipe.voting) == ("agreement", "trust_weighted")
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
    rng, plays = np.random.default_rng([moment.snapshot.seed, 70]), np.arange(len(tasks))
    counted = weighed.weight >= (FAINT if settings.method == "quorum" else voting.TINY)
    support = voting.support(votes.task, votes.label, weighed.weight * counted, moment.tasks, len(moment.real))[tasks]
    heard = np.bincount(votes.task[counted], minlength=moment.tasks)[tasks]
    if isinstance(moment.model, PaperModel):
        team = _paper_team(moment, weighed, alpha)
        logs = log(moment.real.astype(np.float64)) + support @ team.evidence[0] / team.weight.mean()
    else:
        team, logs = _team(moment, weighed), log(moment.plan.distribution[tasks])
    truth = _draw(softmax(logs), rng)
    able = np.count_nonzero(moment.carries_weight[np.unique(votes.annotator)])
    most = min(settings.max_votes, able or settings.max_votes)
    heard[source == Source.UNRESOLVED] = most

    earlier = pair_keys(votes.task, votes.annotator)
    chances = team.share * np.where(np.isin(pair_keys(tasks[:, None], team.annotator), earlier), AGAIN, 1)

    is_open, level = source == Source.GUESS, levels[:, None]
    running, result = np.ones((len(levels), len(tasks)), dtype=bool), np.zeros((4, len(levels), len(tasks)))
    for step in range(LONGEST_PLAY + 1):
        belief = softmax(logs)
        label = best_label(moment.scale, belief)
        sure = chance_of(moment.scale, belief, label)
        reached = _reached(moment, level, sure, np.einsum("tl,tl->t", support, moment.close[label]), heard)
        spent = (heard >= most) | (step == LONGEST_PLAY)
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
        result[3] += ends * (1 - sure)
        if not running.any():
            break
        voter = _draw(normalised(chances), rng)
        chances[plays, voter] *= AGAIN
        answer = _draw(team.answers[voter, truth], rng)
        logs += team.evidence[voter, answer]
        support[plays, answer] += team.weight[voter]
        heard += team.weight[voter] > 0
    return result


def _reached(moment: Moment, level: FloatArray, sure: FloatArray, behind: FloatArray, heard: IntArray) -> BoolArray:
    settings = moment.settings
    if settings.method == "quorum":
        amount = sure * (behind > 0)
    else:
        amount = heard.astype(np.float64) if settings.recipe.close_on == "votes" else behind
    return np.asarray((amount >= level - voting.TINY) & (heard >= settings.min_votes))


def _team(moment: Moment, weighed: Weighed) -> _Team:
    """A sample of those who voted lately, or a newcomer."""
    assert not isinstance(moment.model, PaperModel)
    votes, labels = moment.snapshot.votes, len(moment.real)
    recent = votes.annotator[-RECENT_VOTES:] if len(votes) else np.array([moment.annotators])
    voters, work = np.unique(np.sort(recent)[(_MIDDLES * len(recent)).astype(np.int64)], return_counts=True)
    # Every answer that each of them could give, on a task that does not exist yet.
    size, no = len(voters) * labels, np.zeros(len(voters) * labels, dtype=bool)
    possible = Votes(
        task=np.full(size, moment.tasks),
        annotator=np.repeat(voters, labels),
        label=np.tile(np.arange(labels), len(voters)),
        time=np.full(size, votes.time.max(initial=0)),
        purpose=np.full(size, Purpose.ORDINARY),
        expert=no,
        prefilled=no,
    )
    evidence = moment.model.weigh(possible)[0].reshape(len(voters), labels, labels)
    return _Team(
        annotator=voters,
        share=work / VOTERS,
        weight=np.append(moment.carries_weight, True)[voters].astype(np.float64),
        answers=softmax(evidence.transpose(0, 2, 1)),
        evidence=_discount(moment, weighed) * evidence,
    )


def _discount(moment: Moment, weighed: Weighed) -> float:
    """The consensus believes less than independent votes would warrant. This is the power that comes closest to it."""
    voted = np.flatnonzero((moment.answers > 0) & (moment.plan.source != Source.EXPERT) & (moment.plan.label >= 0))
    tasks = np.unique(_sample(moment, voted)[0])
    if not len(tasks):
        return 1.0

    def mismatch(power: float) -> float:
        sure = chance_of(moment.scale, softmax(power * weighed.totals[tasks]), moment.plan.label[tasks])
        return float(np.square(sure - moment.plan.confidence[tasks]).sum())

    return float(min(np.linspace(0.3, 1.5, 25), key=mismatch))


def _paper_team(moment: Moment, weighed: Weighed, alpha: float | None) -> _Team:
    """The papers do not model annotators. One who knows the label with a chance of root alpha explains that alpha."""
    knows = np.sqrt(np.clip(ASSUMED_ALPHA if alpha is None else alpha, 0.05, 0.95))
    answers = knows * normalised(moment.close.astype(np.float64)) + (1 - knows) * moment.real / moment.real.sum()
    recent = weighed.weight[on_task(moment.snapshot.votes) & (weighed.weight > 0)][-RECENT_VOTES:]
    weight = np.quantile(recent, _MIDDLES) if len(recent) else np.ones(1)
    each = np.broadcast_to(answers, (len(weight), *answers.shape))
    evidence = np.broadcast_to(log(answers).T, each.shape)
    return _Team(np.full(len(weight), moment.annotators), np.ones(len(weight)), weight, each, evidence)


def _draw(chances: FloatArray, rng: np.random.Generator) -> IntArray:
    """One column from each row."""
    return np.asarray((np.cumsum(chances, axis=1) > rng.random((len(chances), 1))).argmax(axis=1))
