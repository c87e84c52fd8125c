"""Learning how annotators answer. No vote is ever weighed by what was learnt from that very vote."""

from dataclasses import replace

import numpy as np

from label_studio_quorum.core import closeness, skill
from label_studio_quorum.core.annotators import Annotators, Quirks
from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, normalised, sum_by
from label_studio_quorum.core.prevalence import assumed
from label_studio_quorum.core.scale import Scale
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill
from label_studio_quorum.core.snapshot import Purpose, Snapshot, Votes
from label_studio_quorum.core.votes import PREFILLED_WEIGHT, age, own_vote

GUESS_PRIOR = 10.0
"""Guesses that a label must attract before its own pattern outweighs the team's habits."""
LEANING_PRIOR = 1.0
"""Everyone is taken to have guessed each answer this many times, and just as often as the team would."""
RUT = 0.005
"""After a run of equal answers that is this unlikely, someone careless gives the same again half of the time."""
DECOY_SLIP = 0.02
"""How much less often an attentive guess falls on a decoy than a careless click does."""


class Fitting:
    """Expectation propagation over annotators. Each `step` refines `annotators` and `likelihood`."""

    def __init__(self, snapshot: Snapshot, real: BoolArray, scale: Scale | None) -> None:
        votes, labels, annotators = snapshot.votes, len(real), len(snapshot.last_active)
        self._votes, self._real, self._age = votes, real, age(votes)
        self._scale = scale
        self.own = own_vote(votes)
        self._repeat = (votes.purpose == Purpose.REPEAT) & (self.own >= 0)
        self._weight = np.where(votes.prefilled, PREFILLED_WEIGHT, 1.0) * ~self._repeat * real[votes.label]
        answers, self._answer = np.unique(votes.annotator * labels + votes.label, return_inverse=True)
        habit = normalised(np.bincount(votes.label, minlength=labels) + np.full(labels, assumed(labels, scale)))
        habit = np.where(real, habit / habit[real].sum() * real.mean(), 1 / labels)
        # Slips spread more evenly than answers do. Otherwise every slip onto a rare label would look like a find.
        self._plain_guess = normalised(np.sqrt(habit) * np.where(real, 1, DECOY_SLIP))
        # Before Quorum ordered the queue, people may have worked through tasks that were sorted by label.
        self._in_a_rut = np.where(votes.time >= snapshot.started, _in_a_rut(votes, self._age, habit), 1)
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
            leaning=np.ones((annotators, labels)),
        )
        nothing = np.broadcast_to(0.0, (len(votes), labels))
        self._quirks = Quirks(nothing + 1, nothing, nothing)
        self.likelihood = self.annotators.likelihood_given(self.annotators.skill.at_vote, self._quirks, votes.label)
        """Shape (votes, labels)."""

    def step(self, others: FloatArray, prior: FloatArray) -> None:
        """Learn from `others`, shape (votes, labels): the belief about each vote's task without its annotator."""
        votes, old = self._votes, self.annotators
        guessed, clicked = old.unsure(self._quirks.leaning, votes.label)
        by_chance = _by_state((prior @ old.recognise)[votes.label], guessed @ prior, clicked)
        guessed *= others
        hit, miss = np.einsum("vl,vl->v", others, old.recognise.T[votes.label]), guessed.sum(axis=1)

        # Which answers someone gives depends on the tasks they were dealt, so only the match with others counts.
        fit = _by_state(hit, miss, clicked) / np.where(self._real[votes.label, None], by_chance, 1)
        # For the same reason, a run of one answer tells only as far as others have a view of those tasks.
        fit[:, 0] *= self._in_a_rut ** np.minimum(np.abs(others - prior) @ np.ones(len(prior)), 1)
        fit[self._repeat] = self._consistency()
        fit[votes.prefilled] **= PREFILLED_WEIGHT
        new = skill.follow(fit, votes.annotator, self._age, len(old.seen), old.skill.team)

        sure, attentive = new.at_vote @ LEVELS, new.at_vote @ ATTENTIVE
        ways = np.stack([sure, attentive - sure, 1 - attentive])
        if self._scale:
            # A scale has too many points to learn anyone's quirks, and closeness stands in for them.
            width = closeness.best_width(self._scale, old.habit, others, votes.label, ways)
            recognise, guess = closeness.spreads(self._scale, old.habit, width)
            self.annotators = replace(old, skill=new, recognise=recognise, guess=guess)
        else:
            ways *= self._weight / (ways * [hit, miss, clicked]).sum(axis=0)
            counts = normalised(others * self.likelihood) * (self._weight * attentive)[:, None]
            self._learn_quirks(new, counts, guessed * ways[1, :, None], clicked * ways[2])
        self.likelihood = self.annotators.likelihood_given(new.at_vote, self._quirks, votes.label)

    def _learn_quirks(self, new: Skill, counts: FloatArray, guesses: FloatArray, clicks: FloatArray) -> None:
        """For each vote, the chance that it was an attentive answer to each label, a guess at each, or a click."""
        votes, old, leaning = self._votes, self.annotators, self._quirks.leaning
        guess = normalised(sum_by(votes.label, guesses, len(old.habit)).T + GUESS_PRIOR * self._plain_guess)

        # A leaning is the ratio of the unsure answers that someone gave to those that the team would have given.
        given = np.zeros_like(guesses)
        given[np.arange(len(votes)), votes.label] = guesses.sum(axis=1) + clicks
        due = (guesses / (leaning @ old.guess.T)) @ old.guess + np.outer(clicks / (leaning @ old.habit), old.habit)
        all_given, other_given = _totals(votes.annotator, given, len(old.seen))
        all_due, other_due = _totals(votes.annotator, due, len(old.seen))
        seen, other_seen = _totals(votes.annotator, counts, len(old.seen))
        confusions, other_confusions = _totals(self._answer, counts, len(old.answers))

        self._quirks = Quirks((LEANING_PRIOR + other_given) / (LEANING_PRIOR + other_due), other_confusions, other_seen)
        self.annotators = replace(
            old,
            skill=new,
            guess=_no_better_than_chance(guess, self._plain_guess),
            confusions=confusions,
            seen=seen,
            leaning=(LEANING_PRIOR + all_given) / (LEANING_PRIOR + all_due),
        )

    def _consistency(self) -> FloatArray:
        """The likelihood of each repeat in each state. People who look tend to see the same again, even if wrong."""
        label = self._votes.label[self._repeat]
        same = self.annotators.recognise[self._votes.label[self.own[self._repeat]], label]
        # Giving one answer to everything is no sign of looking.
        given, work = np.bincount(self._answer)[self._answer], self.annotators.work[self._votes.annotator]
        habit = (np.maximum(given[self._repeat] - 2, 0) + 2 * self.annotators.habit[label]) / work[self._repeat]
        return np.asarray(np.outer(same, LEVELS) + np.outer(habit, 1 - LEVELS))


def _in_a_rut(votes: Votes, ages: IntArray, habit: FloatArray) -> FloatArray:
    """How many times likelier each answer is as a careless one, given the annotator's last answers."""
    order = np.lexsort((-ages, votes.annotator))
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


def _totals(group: IntArray, rows: FloatArray, groups: int) -> tuple[FloatArray, FloatArray]:
    """The sum of each group's rows and, for each row, the sum of the others in its group."""
    totals = sum_by(group, rows, groups)
    return totals, np.maximum(totals[group] - rows, 0)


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
