"""How annotators answer, and so what a vote says about its task.

An attentive annotator recognises the label with a chance that is their skill, and otherwise guesses as the whole team
does on such tasks. Their own confusions refine that as far as they help to predict held-out votes.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core import skill
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, normalised, sum_by
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill
from label_studio_quorum.core.snapshot import Purpose, Votes
from label_studio_quorum.core.votes import PREFILLED_WEIGHT, age, own_vote

GUESS_PRIOR = 10.0
"""Guesses that a label must attract before its own pattern outweighs the team's habits."""
PERSONAL_PRIORS = (4.0, 12.0, 40.0, 150.0, 1000.0)
"""Candidates for the votes on a label after which someone's own confusions outweigh the team's."""
DECOY_SLIP = 0.02
"""How much less often an attentive guess falls on a decoy than a careless click does."""
MIN_TRUST = 0.25
"""Below this, a vote carries no weight."""


@dataclass(frozen=True)
class Annotators:
    skill: Skill
    habit: FloatArray
    """Shape (labels,). How often each answer is given, whatever the task."""
    guess: FloatArray
    """Shape (labels, labels). The answer (column) of someone attentive who does not recognise the label (row)."""
    answers: IntArray
    """Sorted keys of the pairs of an annotator and an answer that have occurred."""
    confusions: FloatArray
    """Shape (answers, labels). How often each was given to tasks of each label."""
    seen: FloatArray
    """Shape (annotators, labels). Tasks of each label that each annotator has answered."""
    personal_prior: float

    def current(self, annotator: IntArray) -> FloatArray:
        """Present skill, shape (n, states). Someone who joined since is a newcomer."""
        return np.vstack([self.skill.now, self.skill.team])[np.minimum(annotator, len(self.skill.now))]

    def trust(self, states: FloatArray) -> FloatArray:
        """Accuracy on a scale from chance (0) to perfect (1)."""
        lucky = max(0.0, (np.trace(self.guess) - 1) / max(1, len(self.habit) - 1))
        return np.asarray(states @ (LEVELS + (ATTENTIVE - LEVELS) * lucky))

    def typical(self) -> FloatArray:
        """The confusion matrix of the next vote, whoever gives it. Shape (labels, labels)."""
        sure, attentive = self.skill.team @ LEVELS, self.skill.team @ ATTENTIVE
        return np.asarray(
            sure * np.eye(len(self.habit)) + (attentive - sure) * self.guess + (1 - attentive) * self.habit
        )

    def likelihood(self, annotator: IntArray, label: IntArray) -> FloatArray:
        """The chance of each new vote under each label of its task. Shape (n, labels)."""
        nothing = np.zeros(len(self.habit))
        confusions = np.vstack([self.confusions, nothing])[find(self.answers, annotator * len(self.habit) + label)]
        seen = np.vstack([self.seen, nothing])[np.minimum(annotator, len(self.seen))]
        states = self.current(annotator)
        shared = _shared(states, label, self.guess)
        return _blend(states, shared, confusions, seen, self.personal_prior, self.habit[label])


class Fitting:
    """Expectation propagation over annotators. Each `step` refines `annotators` and `likelihood`."""

    def __init__(self, votes: Votes, real: BoolArray, annotators: int) -> None:
        labels = len(real)
        self._votes, self._real, self._age = votes, real, age(votes)
        self.own = own_vote(votes)
        self._repeat = (votes.purpose == Purpose.REPEAT) & (self.own >= 0)
        self._weight = np.where(votes.prefilled, PREFILLED_WEIGHT, 1.0)
        answers, self._answer = np.unique(votes.annotator * labels + votes.label, return_inverse=True)
        habit = normalised(np.bincount(votes.label, minlength=labels) + np.full(labels, 5.0))
        habit = np.where(real, habit / habit[real].sum() * real.mean(), 1 / labels)
        self._plain_guess = normalised(habit * np.where(real, 1, DECOY_SLIP))
        team = skill.USUAL_TEAM
        self.annotators = Annotators(
            skill=Skill(np.tile(team, (len(votes), 1)), np.tile(team, (annotators, 1)), team),
            habit=habit,
            guess=np.tile(self._plain_guess, (labels, 1)),
            answers=answers,
            confusions=np.zeros((len(answers), labels)),
            seen=np.zeros((annotators, labels)),
            personal_prior=PERSONAL_PRIORS[-1],
        )
        self.likelihood = self.annotators.likelihood(votes.annotator, votes.label)
        """Shape (votes, labels). Estimated without the vote itself."""

    def step(self, others: FloatArray) -> None:
        """Learn from `others`, shape (votes, labels): the belief about each vote's task without its annotator."""
        votes, old = self._votes, self.annotators
        each, labels = np.arange(len(votes)), len(old.habit)
        habit, guessed = old.habit[votes.label], others * old.guess.T[votes.label]
        hit, miss = others[each, votes.label], guessed.sum(axis=1)

        fit = np.outer(hit, LEVELS) + np.outer(miss, ATTENTIVE - LEVELS) + np.outer(habit, 1 - ATTENTIVE)
        fit[self._repeat] = self._consistency()
        fit[votes.prefilled] **= PREFILLED_WEIGHT
        new = skill.follow(fit, votes.annotator, self._age, len(old.seen), old.skill.team)

        sure, attentive = new.at_vote @ LEVELS, new.at_vote @ ATTENTIVE
        weight = self._weight * ~self._repeat * self._real[votes.label]
        share = weight * (attentive - sure) / (sure * hit + (attentive - sure) * miss + (1 - attentive) * habit)
        guesses = sum_by(votes.label, guessed * share[:, None], labels).T
        guess = normalised(guesses + GUESS_PRIOR * self._plain_guess)

        counts = normalised(others * self.likelihood) * (weight * attentive)[:, None]
        confusions = sum_by(self._answer, counts, len(old.answers))
        seen = sum_by(votes.annotator, counts, len(old.seen))
        held_out = np.maximum(confusions[self._answer] - counts, 0), np.maximum(seen[votes.annotator] - counts, 0)
        shared = _shared(new.at_vote, votes.label, guess)

        def blend(prior: float) -> FloatArray:
            return _blend(new.at_vote, shared, *held_out, prior, habit)

        prior = max(
            reversed(PERSONAL_PRIORS), key=lambda prior: weight @ np.log(np.einsum("vk,vk->v", others, blend(prior)))
        )
        self.annotators = Annotators(new, old.habit, guess, old.answers, confusions, seen, prior)
        self.likelihood = blend(prior)

    def _consistency(self) -> FloatArray:
        """The likelihood of each repeat in each state. People who look tend to see the same again, even if wrong."""
        label = self._votes.label[self._repeat]
        same = label == self._votes.label[self.own[self._repeat]]
        return np.asarray(np.outer(same, LEVELS) + np.outer(self.annotators.habit[label], 1 - LEVELS))


def _shared(states: FloatArray, label: IntArray, guess: FloatArray) -> FloatArray:
    """The likelihood of attentive votes from skill alone. Shape (votes, labels)."""
    sure = (states @ LEVELS) / np.maximum(states @ ATTENTIVE, 1e-300)
    likelihood: FloatArray = guess.T[label] * (1 - sure)[:, None]
    likelihood[np.arange(len(label)), label] += sure
    return likelihood


def _blend(
    states: FloatArray, shared: FloatArray, confusions: FloatArray, seen: FloatArray, prior: float, habit: FloatArray
) -> FloatArray:
    careless = states[:, :1]
    return (1 - careless) * (prior * shared + confusions) / (prior + seen) + careless * habit[:, None]
