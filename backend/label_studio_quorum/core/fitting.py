"""Learning how annotators answer. No vote is ever weighed by what was learnt from that very vote."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from label_studio_quorum.core import closeness, skill
from label_studio_quorum.core.annotators import Annotators, Leaning, Quirks
from label_studio_quorum.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    blank,
    distinct,
    laid_out,
    normalised,
    parts,
    row_sums,
    sum_by,
    take,
    times,
)
from label_studio_quorum.core.head_start import head_start
from label_studio_quorum.core.prevalence import assumed
from label_studio_quorum.core.ruts import in_a_rut
from label_studio_quorum.core.scale import Scale
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill, Stretches
from label_studio_quorum.core.snapshot import Purpose, Snapshot
from label_studio_quorum.core.votes import PREFILLED_WEIGHT, age, own_vote, say

GUESS_PRIOR = 10.0
"""Guesses that a label must attract before its own pattern outweighs the team's habits."""
LEANING_PRIOR = 1.0
"""Everyone is taken to have guessed each answer this many times, and just as often as the team would."""
DECOY_SLIP = 0.02
"""How much less often an attentive guess falls on a decoy than a careless click does."""
WATCHED_CELLS = 200_000
"""Votes times labels that are enough to tell how alike people are."""
WAYS = np.stack([LEVELS, ATTENTIVE - LEVELS, 1 - ATTENTIVE])
"""How often someone in each state (columns) recognises the label, guesses and clicks."""


class Fitting:
    """Expectation propagation over annotators. Each `step` refines `annotators`, `evidence` and `trust`."""

    def __init__(self, snapshot: Snapshot, real: BoolArray, scale: Scale | None, many: bool) -> None:
        """The votes are in order of task. `many` get a head start, and are worked on in single precision."""
        votes, labels, annotators = snapshot.votes, len(real), len(snapshot.last_active)
        self._votes, self._real, self._scale = votes, real, scale
        precision: Any = np.float32 if many else np.float64
        self._precision = precision
        self._parts = parts(len(votes), labels)
        ages, work = age(votes), np.bincount(votes.annotator, minlength=annotators)
        self._stretches = Stretches.of(votes.annotator, ages, work)
        self.own = own_vote(votes)
        self._repeat = (votes.purpose == Purpose.REPEAT.value) & (self.own >= 0)
        self._weight = real[votes.label].astype(precision)
        self._weight[votes.prefilled] *= PREFILLED_WEIGHT
        self._weight[self._repeat] = 0
        every = 1 + len(votes) * labels // WATCHED_CELLS
        self._watched = np.flatnonzero((votes.task % every == 0) & (self._weight == 1) if many else [])
        self._answers, self._answer = distinct(votes.annotator * labels + votes.label)
        self._given = np.bincount(self._answer)
        habit = normalised(np.bincount(votes.label, minlength=labels) + np.full(labels, assumed(labels, scale)))
        habit = np.where(real, habit / habit[real].sum() * real.mean(), 1 / labels)
        # Slips spread more evenly than answers do. Otherwise every slip onto a rare label would look like a find.
        self._plain_guess = normalised(np.sqrt(habit) * np.where(real, 1, DECOY_SLIP))
        # Before Quorum ordered the queue, people may have worked through tasks that were sorted by label.
        ordered = votes.time >= snapshot.started
        self._in_a_rut = np.where(ordered, in_a_rut(votes, ages, habit), 1) if ordered.any() else None
        team = self._newcomers(work, habit)
        if many and not scale:
            weight = say(votes, real).astype(precision)
            team = head_start(team, self._answers, self._answer, votes.task, weight, habit * real)
        self.annotators = team

        self.trust = team.trust(np.arange(annotators)).astype(precision)[votes.annotator]
        """Shape (votes,). Its annotator's, when they gave it."""
        # So far, all that sets votes apart is who gave which answer.
        who, answer = np.divmod(self._answers, labels)
        evidence, leaning = blank(len(who), labels, precision), _blank_leaning(len(who), labels, precision)
        for part in parts(len(who), labels):
            states, quirks = team.current(who[part]), team.quirks(who[part], answer[part])
            np.log(team.likelihood_given(states @ LEVELS, states @ ATTENTIVE, quirks, answer[part]), out=evidence[part])
            _fill(leaning[part], quirks.leaning)
        self.evidence = take(evidence, self._answer)
        """Shape (votes, labels). Each vote's log likelihood under each label."""
        self._leaning = Leaning(
            leaning.own[self._answer], take(leaning.guess, self._answer), leaning.click[self._answer]
        )
        self._others = blank(len(votes), labels, precision)

    def _newcomers(self, work: IntArray, habit: FloatArray) -> Annotators:
        labels, usual = len(habit), np.tile(skill.USUAL_TEAM, (len(work), 1))
        recognise, guess = laid_out(np.eye(labels)).T, np.tile(self._plain_guess, (labels, 1))
        if self._scale:
            recognise, guess = closeness.spreads(self._scale, habit, closeness.USUAL_WIDTH)
        return Annotators(
            skill=Skill(usual, usual, skill.USUAL_TEAM),
            work=work,
            habit=habit,
            recognise=recognise,
            guess=guess,
            answers=np.empty(0, dtype=np.int64),
            confusions=np.empty((0, labels)),
            seen=np.zeros((len(work), labels)),
            leaning=np.ones((len(work), labels)),
        )

    def step(self, others: Callable[[slice], FloatArray], prior: FloatArray) -> None:
        """Learn from `others`, which gives the belief about some votes' tasks without their annotators."""
        votes, precision = self._votes, self._precision
        old, prior = self.annotators.in_precision(precision), prior.astype(precision)
        # Each answer's chance as recognised, guessed and clicked, and as a guess at a task of any label.
        chances, blind = np.empty((3, len(votes)), precision), np.empty(len(votes), precision)
        for part in self._parts:
            self._others[part] = belief = others(part)
            guessed, chances[2, part] = old.unsure(self._leaning[part], votes.label[part])
            np.einsum("vl,vl->v", belief, take(old.recognise.T, votes.label[part]), out=chances[0, part])
            np.einsum("vl,vl->v", belief, guessed, out=chances[1, part])
            blind[part] = guessed @ prior
        fit = partial(self._fit, chances, blind, prior, prior @ old.recognise)
        new, self.trust, attentive = skill.follow(fit, self._stretches, old.skill.team, precision)

        if self._scale:
            # A scale has too many points to learn anyone's quirks, and closeness stands in for them.
            width = closeness.best_width(
                self._scale, old.habit, self._others, votes.label, _ways(self.trust, attentive)
            )
            recognise, guess = closeness.spreads(self._scale, old.habit, width)
            self.annotators = replace(old, skill=new, recognise=recognise, guess=guess).in_precision(precision)
            quirks: Iterator[Quirks] = (
                self.annotators.quirks(votes.annotator[part], votes.label[part]) for part in self._parts
            )
        else:
            beside = self._others[self._watched]
            behind = self._learn_quirks(old, new, chances, attentive)
            if len(at := self._watched):
                fared = self.trust[at], attentive[at], behind(at), votes.label[at]
                self.annotators = self.annotators.as_alike_as_best_explains(beside, *fared)
            quirks = map(behind, self._parts)
        for part, found in zip(self._parts, quirks, strict=True):
            likelihood = self.annotators.likelihood_given(self.trust[part], attentive[part], found, votes.label[part])
            np.log(likelihood, out=self.evidence[part])
            _fill(self._leaning[part], found.leaning)

    def _fit(
        self, chances: FloatArray, blind: FloatArray, prior: FloatArray, due: FloatArray, part: slice
    ) -> FloatArray:
        """The likelihood of these votes in each state. `due` is how often each answer is the right one."""
        label, fit = self._votes.label[part], _by_state(chances[:, part])
        # Which answers someone gives depends on the tasks they were dealt, so only the match with others counts.
        by_chance = _by_state(np.stack([due[label], blind[part], chances[2, part]]))
        if not self._real.all():
            by_chance[~self._real[label]] = 1
        fit /= by_chance
        # For the same reason, a run of one answer tells only as far as others have a view of those tasks.
        if self._in_a_rut is not None and len(runs := np.flatnonzero(self._in_a_rut[part] != 1)):
            view = np.abs(self._others[part][runs] - prior).sum(axis=1)
            fit[runs, 0] *= self._in_a_rut[part][runs] ** np.minimum(view, 1)
        if len(repeats := np.flatnonzero(self._repeat[part])):
            fit[repeats] = self._consistency(part.start + repeats)
        if len(prefilled := np.flatnonzero(self._votes.prefilled[part])):
            fit[prefilled] **= PREFILLED_WEIGHT
        return fit

    def _learn_quirks(
        self, old: Annotators, new: Skill, chances: FloatArray, attentive: FloatArray
    ) -> Callable[[slice | IntArray], Quirks]:
        """Update `annotators`, and give the quirks behind any of the votes, as learnt from the other votes."""
        votes, precision = self._votes, self._precision
        annotators, labels = old.seen.shape
        # For each vote, the chance that it was an attentive answer to each label, or a guess at each; and the unsure
        # answers that the team would have given in its place. Each overwrites an array that this step is done with.
        counts, guesses, due, given = self._others, self.evidence, self._leaning.guess, np.empty_like(attentive)
        for part in self._parts:
            leaning, others, weight = self._leaning[part], self._others[part], self._weight[part]
            ways = _ways(self.trust[part], attentive[part])
            shares = ways[1:] * (weight / np.einsum("wv,wv->v", ways, chances[:, part]))
            guessed, clicked = old.unsure(leaning, votes.label[part])
            guessed *= others
            guessed *= shares[0, :, None]
            clicked *= shares[1]
            given[part] = chances[1, part] * shares[0] + clicked
            others *= np.exp(self.evidence[part])
            others *= (weight * attentive[part] / row_sums(others))[:, None]
            guesses[part] = guessed
            guessed *= leaning.guess
            expected = times(guessed, old.guess)
            expected += times((clicked * leaning.click)[:, None], old.habit[None])
            np.multiply(expected, 1 / leaning.own[:, None], out=due[part])

        guess = normalised(sum_by(votes.label, guesses, labels).T + GUESS_PRIOR * self._plain_guess)
        confusions = sum_by(self._answer, counts, len(self._answers))
        # A leaning is the ratio of the unsure answers that someone gave to those that the team would have given.
        all_given = np.full(annotators * labels, LEANING_PRIOR)
        all_given[self._answers] += np.bincount(self._answer, given)
        all_given = laid_out(all_given.reshape(annotators, labels).astype(precision))
        all_due = LEANING_PRIOR + sum_by(votes.annotator, due, annotators)
        self.annotators = team = replace(
            old,
            skill=new,
            guess=laid_out(_no_better_than_chance(guess, self._plain_guess).T).T,
            answers=self._answers,
            confusions=confusions,
            seen=sum_by(self._answers // labels, confusions, annotators),
            leaning=all_given / all_due,
        ).in_precision(precision)

        def without_own(part: slice | IntArray) -> Quirks:
            annotator, label = votes.annotator[part], votes.label[part]
            leaning = take(all_given, annotator)
            leaning[np.arange(len(label)), label] -= given[part]
            leaning /= _less(all_due, annotator, due[part])
            return Quirks(
                leaning=team.leaning_to(leaning, label),
                confusions=_less(confusions, self._answer[part], counts[part]),
                seen=_less(team.seen, annotator, counts[part]),
            )

        return without_own

    def _consistency(self, repeats: IntArray) -> FloatArray:
        """The likelihood of each repeat in each state. People who look tend to see the same again, even if wrong."""
        label = self._votes.label[repeats]
        same = self.annotators.recognise[self._votes.label[self.own[repeats]], label]
        # Giving one answer to everything is no sign of looking.
        given, work = self._given[self._answer[repeats]], self.annotators.work[self._votes.annotator[repeats]]
        habit = (np.maximum(given - 2, 0) + 2 * self.annotators.habit[label]) / work
        return np.asarray(np.outer(same, LEVELS) + np.outer(habit, 1 - LEVELS))


def _blank_leaning(votes: int, labels: int, precision: DTypeLike) -> Leaning:
    return Leaning(np.empty(votes, precision), blank(votes, labels, precision), np.empty(votes, precision))


def _fill(target: Leaning, source: Leaning) -> None:
    target.own[:], target.guess[:], target.click[:] = source.own, source.guess, source.click


def _less(totals: FloatArray, group: IntArray, rows: FloatArray) -> FloatArray:
    """For each of `rows`, the sum of the others in its group."""
    others = take(totals, group)
    others -= rows
    return others


def _ways(sure: FloatArray, attentive: FloatArray) -> FloatArray:
    """The chance that each vote was recognised, a guess or a click, before its answer is seen. Shape (3, n)."""
    return np.stack([sure, attentive - sure, 1 - attentive])


def _by_state(chances: FloatArray) -> FloatArray:
    """The chance of each answer in each state, shape (n, states), from its `chances` in each way, shape (3, n)."""
    return times(chances.T, WAYS)


def _no_better_than_chance(guess: FloatArray, chance: FloatArray) -> FloatArray:
    """Good guesses and high skill explain the same votes. This gives the credit to skill, on average over labels."""
    for _ in range(5):
        luck = np.exp(np.log(guess.diagonal() / chance).mean())
        np.fill_diagonal(guess, guess.diagonal() / luck)
        guess = normalised(guess)
    return guess
