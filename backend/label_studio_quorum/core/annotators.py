"""How annotators answer, and so what a vote says about its task.

An attentive annotator recognises the label with a chance that is their skill, and otherwise guesses as the whole team
does on such tasks. Their own confusions refine that as their votes mount up.
"""

from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core import closeness, skill
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, normalised, sum_by
from label_studio_quorum.core.scale import FINE_SCALE, Scale
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill
from label_studio_quorum.core.snapshot import Purpose, Votes
from label_studio_quorum.core.votes import PREFILLED_WEIGHT, age, own_vote

LABEL_PRIOR = 5.0
GUESS_PRIOR = 10.0
"""Guesses that a label must attract before its own pattern outweighs the team's habits."""
PERSONAL_PRIOR = 1.0
"""What skill implies about someone's confusions is worth this many votes in each cell of their own matrix."""
DECOY_SLIP = 0.02
"""How much less often an attentive guess falls on a decoy than a careless click does."""
BENEFIT_OF_THE_DOUBT = 12
"""Answers before which nobody is written off, as a careful person can start with a few hard tasks."""
MIN_TRUST = 0.3
"""Below this a vote carries no weight, or below half the team's trust where the work is hard for everyone."""


@dataclass(frozen=True)
class Annotators:
    skill: Skill
    work: IntArray
    """Shape (annotators,). Answers given."""
    habit: FloatArray
    """Shape (labels,). How often each answer is given, whatever the task."""
    recognise: FloatArray
    """Shape (labels, labels). The answer (column) of someone who recognises the label (row): it, or a near number."""
    guess: FloatArray
    """Shape (labels, labels). The answer (column) of someone attentive who does not recognise the label (row)."""
    answers: IntArray
    """Sorted keys of the pairs of an annotator and an answer that have occurred."""
    confusions: FloatArray
    """Shape (answers, labels). How often each was given to tasks of each label."""
    seen: FloatArray
    """Shape (annotators, labels). Tasks of each label that each annotator has answered."""

    def current(self, annotator: IntArray) -> FloatArray:
        """Present skill, shape (n, states). Someone who joined since is a newcomer."""
        return np.vstack([self.skill.now, self.skill.team])[np.minimum(annotator, len(self.skill.now))]

    def trust(self, annotator: IntArray) -> FloatArray:
        """Present accuracy, on a scale from chance (0) to perfect (1)."""
        return np.asarray(self.current(annotator) @ LEVELS)

    def carries_weight(self, annotator: IntArray, trust: FloatArray | None = None) -> BoolArray:
        """At present, or for votes that were given with this `trust`."""
        trust = self.trust(annotator) if trust is None else trust
        newcomer = np.append(self.work, 0)[np.minimum(annotator, len(self.work))] < BENEFIT_OF_THE_DOUBT
        return np.asarray(newcomer | self.is_enough(trust))

    def is_enough(self, trust: FloatArray) -> BoolArray:
        """Without a newcomer's benefit of the doubt."""
        return trust >= min(MIN_TRUST, float(self.skill.team @ LEVELS) / 2)

    def typical(self) -> FloatArray:
        """The confusion matrix of the next vote, whoever gives it. Shape (labels, labels)."""
        sure, attentive = self.skill.team @ LEVELS, self.skill.team @ ATTENTIVE
        return np.asarray(sure * self.recognise + (attentive - sure) * self.guess + (1 - attentive) * self.habit)

    def likelihood(self, annotator: IntArray, label: IntArray) -> FloatArray:
        """The chance of each new vote under each label of its task. Shape (n, labels)."""
        nothing = np.zeros(len(self.habit))
        confusions = np.vstack([self.confusions, nothing])[find(self.answers, annotator * len(self.habit) + label)]
        seen = np.vstack([self.seen, nothing])[np.minimum(annotator, len(self.seen))]
        return _likelihood(self.current(annotator), label, self, confusions, seen)


class Fitting:
    """Expectation propagation over annotators. Each `step` refines `annotators` and `likelihood`."""

    def __init__(self, votes: Votes, real: BoolArray, annotators: int, scale: Scale | None) -> None:
        labels = len(real)
        self._votes, self._real, self._age = votes, real, age(votes)
        self._scale = scale
        self.own = own_vote(votes)
        self._repeat = (votes.purpose == Purpose.REPEAT) & (self.own >= 0)
        self._weight = np.where(votes.prefilled, PREFILLED_WEIGHT, 1.0)
        answers, self._answer = np.unique(votes.annotator * labels + votes.label, return_inverse=True)
        habit = normalised(np.bincount(votes.label, minlength=labels) + np.full(labels, assumed(labels, scale)))
        habit = np.where(real, habit / habit[real].sum() * real.mean(), 1 / labels)
        # Slips spread more evenly than answers do. Otherwise every slip onto a rare label would look like a find.
        self._plain_guess = normalised(np.sqrt(habit) * np.where(real, 1, DECOY_SLIP))
        team = skill.USUAL_TEAM
        recognise, guess = np.eye(labels), np.tile(self._plain_guess, (labels, 1))
        if scale:
            recognise, guess = closeness.spreads(scale, habit, closeness.USUAL_WIDTH)
        self.annotators = Annotators(
            skill=Skill(np.tile(team, (len(votes), 1)), np.tile(team, (annotators, 1)), team),
            work=np.bincount(votes.annotator, minlength=annotators),
            habit=habit,
            recognise=recognise,
            guess=guess,
            answers=answers,
            confusions=np.zeros((len(answers), labels)),
            seen=np.zeros((annotators, labels)),
        )
        self.likelihood = self.annotators.likelihood(votes.annotator, votes.label)
        """Shape (votes, labels). Estimated without the vote itself."""

    def step(self, others: FloatArray, prior: FloatArray) -> None:
        """Learn from `others`, shape (votes, labels): the belief about each vote's task without its annotator."""
        votes, old = self._votes, self.annotators
        labels = len(old.habit)
        habit, guessed = old.habit[votes.label], others * old.guess.T[votes.label]
        hit, miss = np.einsum("vl,vl->v", others, old.recognise.T[votes.label]), guessed.sum(axis=1)

        # Which answers someone gives depends on the tasks they were dealt, so only the match with others counts.
        fit = _by_state(hit, miss, habit)
        real = self._real[votes.label]
        fit[real] /= _by_state(prior @ old.recognise, prior @ old.guess, old.habit)[votes.label[real]]
        fit[self._repeat] = self._consistency()
        fit[votes.prefilled] **= PREFILLED_WEIGHT
        new = skill.follow(fit, votes.annotator, self._age, len(old.seen), old.skill.team)

        sure, attentive = new.at_vote @ LEVELS, new.at_vote @ ATTENTIVE
        if self._scale:
            # A scale has too many points to learn anyone's confusions, and closeness stands in for them.
            ways = np.stack([sure, attentive - sure, 1 - attentive])
            width = closeness.best_width(self._scale, old.habit, others, votes.label, ways)
            recognise, guess = closeness.spreads(self._scale, old.habit, width)
            self.annotators = replace(old, skill=new, recognise=recognise, guess=guess)
            self.likelihood = _likelihood(new.at_vote, votes.label, self.annotators, np.zeros(1), np.zeros(1))
            return
        weight = self._weight * ~self._repeat * real
        share = weight * (attentive - sure) / (sure * hit + (attentive - sure) * miss + (1 - attentive) * habit)
        guesses = sum_by(votes.label, guessed * share[:, None], labels).T
        guess = _no_better_than_chance(normalised(guesses + GUESS_PRIOR * self._plain_guess), self._plain_guess)

        counts = normalised(others * self.likelihood) * (weight * attentive)[:, None]
        confusions = sum_by(self._answer, counts, len(old.answers))
        seen = sum_by(votes.annotator, counts, len(old.seen))
        held_out = np.maximum(confusions[self._answer] - counts, 0), np.maximum(seen[votes.annotator] - counts, 0)
        self.annotators = replace(old, skill=new, guess=guess, confusions=confusions, seen=seen)
        self.likelihood = _likelihood(new.at_vote, votes.label, self.annotators, *held_out)

    def _consistency(self) -> FloatArray:
        """The likelihood of each repeat in each state. People who look tend to see the same again, even if wrong."""
        label = self._votes.label[self._repeat]
        same = self.annotators.recognise[self._votes.label[self.own[self._repeat]], label]
        return np.asarray(np.outer(same, LEVELS) + np.outer(self.annotators.habit[label], 1 - LEVELS))


def assumed(labels: int, scale: Scale | None) -> float:
    """Tasks of each label that are assumed before any is seen. A fine scale shares them out among its points."""
    return LABEL_PRIOR * (min(1, FINE_SCALE / labels) if scale else 1)


def _by_state(recognised: FloatArray, guessed: FloatArray, clicked: FloatArray) -> FloatArray:
    """The chance of each answer in each state, from its chance in each way of answering. Shape (n, states)."""
    return np.column_stack([recognised, guessed, clicked]) @ np.stack([LEVELS, ATTENTIVE - LEVELS, 1 - ATTENTIVE])


def _no_better_than_chance(guess: FloatArray, chance: FloatArray) -> FloatArray:
    """Good guesses and high skill explain the same votes. This gives the credit to skill, on average over labels."""
    for _ in range(5):
        luck = np.exp(np.log(guess.diagonal() / chance).mean())
        np.fill_diagonal(guess, guess.diagonal() / luck)
        guess = normalised(guess)
    return guess


def _likelihood(
    states: FloatArray,
    label: IntArray,
    team: Annotators,
    confusions: FloatArray,
    seen: FloatArray,
) -> FloatArray:
    """Shape (votes, labels). Every argument but `team` has a row for each vote."""
    sure, attentive = states @ LEVELS, states @ ATTENTIVE
    from_skill = team.guess.T[label] * (attentive - sure)[:, None] + team.recognise.T[label] * sure[:, None]
    prior = PERSONAL_PRIOR * len(team.habit)
    personal = (prior * from_skill + attentive[:, None] * confusions) / (prior + seen)
    return np.asarray(personal + (states[:, 0] * team.habit[label])[:, None])
