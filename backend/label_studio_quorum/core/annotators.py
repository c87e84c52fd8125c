"""How annotators answer, and so what a vote says about its task.

An attentive annotator recognises the label with a chance that is their skill, and otherwise guesses as the whole team
does on such tasks, with a leaning of their own. Their own confusions refine that as their votes mount up.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find, laid_out, row_sums, take, times
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill

PERSONAL_PRIOR = 1.0
"""What skill implies about someone's confusions is worth this many votes in each cell of their own matrix."""
LIKENESSES = 1.0, 2.0, 4.0, 8.0, 16.0, 64.0
"""What it may turn out to be worth, once there are votes enough to tell how alike people are."""
BENEFIT_OF_THE_DOUBT = 17
"""Answers before which nobody is written off, as a careful person can start with a few hard tasks."""
MIN_TRUST = 0.3
"""Below this a vote carries no weight, or below half the team's trust where the work is hard for everyone."""
_TABLES = "habit", "recognise", "guess", "confusions", "seen", "leaning"


@dataclass(frozen=True)
class Leaning:
    """How much more often than the team the annotators of some votes give those very answers."""

    own: FloatArray
    """Shape (votes,). Before their leanings to all the answers are made to add up."""
    guess: FloatArray
    """Shape (votes, labels). As a guess at each label."""
    click: FloatArray
    """Shape (votes,). As a careless click."""

    def __getitem__(self, part: slice) -> "Leaning":
        return Leaning(self.own[part], self.guess[part], self.click[part])


@dataclass(frozen=True)
class Quirks:
    """What sets the annotators of some votes apart from the team."""

    leaning: Leaning
    confusions: FloatArray
    """Shape (votes, labels). How often they gave this vote's answer to tasks of each label."""
    seen: FloatArray
    """Shape (votes, labels). Tasks of each label that they have answered."""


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
    """Shape (answers, labels). As in `Quirks`, like the next."""
    seen: FloatArray
    """Shape (annotators, labels)."""
    leaning: FloatArray
    """Shape (annotators, labels). How much more often than others they pick each answer when unsure."""
    likeness: float = PERSONAL_PRIOR

    def in_precision(self, precision: DTypeLike) -> "Annotators":
        """NumPy works in the higher precision of two arrays, so these tables must have that of the votes'."""
        tables: dict[str, Any] = {name: getattr(self, name).astype(precision, copy=False) for name in _TABLES}
        return replace(self, **tables)

    def current(self, annotator: IntArray) -> FloatArray:
        """Present skill, shape (n, states). Someone who joined since is a newcomer."""
        return _rows_or(self.skill.now, annotator, self.skill.team)

    def trust(self, annotator: IntArray) -> FloatArray:
        """Present accuracy, on a scale from chance (0) to perfect (1)."""
        return np.asarray(self.current(annotator) @ LEVELS)

    def relative(self, trust: FloatArray) -> FloatArray:
        """As a multiple of the team's."""
        return trust / float(self.skill.team @ LEVELS)

    def carries_weight(self, annotator: IntArray, trust: FloatArray | None = None) -> BoolArray:
        """At present, or for votes that were given with this `trust`."""
        trust = self.trust(annotator) if trust is None else trust
        newcomer = (np.append(self.work, 0) < BENEFIT_OF_THE_DOUBT).take(annotator, mode="clip")
        return np.asarray(newcomer | self.is_enough(trust))

    def is_enough(self, trust: FloatArray) -> BoolArray:
        """Without a newcomer's benefit of the doubt."""
        return (trust >= MIN_TRUST) | (self.relative(trust) >= 0.5)

    def typical(self) -> FloatArray:
        """The confusion matrix of the next vote, whoever gives it. Shape (labels, labels)."""
        sure, attentive = self.skill.team @ LEVELS, self.skill.team @ ATTENTIVE
        return np.asarray(sure * self.recognise + (attentive - sure) * self.guess + (1 - attentive) * self.habit)

    def quirks(self, annotator: IntArray, label: IntArray) -> Quirks:
        """For new votes."""
        return Quirks(
            leaning=self.leaning_to(_rows_or(self.leaning, annotator, 1.0), label),
            confusions=_rows_or(self.confusions, find(self.answers, annotator * len(self.habit) + label), 0.0),
            seen=_rows_or(self.seen, annotator, 0.0),
        )

    def leaning_to(self, leaning: FloatArray, label: IntArray) -> Leaning:
        """From the `leaning` of each vote's annotator to every answer, of shape (n, labels)."""
        own = leaning[np.arange(len(label)), label]
        return Leaning(own, own[:, None] / times(leaning, self.guess.T), own / (leaning @ self.habit))

    def likelihood(self, annotator: IntArray, label: IntArray) -> FloatArray:
        """The chance of each new vote under each label of its task. Shape (n, labels)."""
        states = self.current(annotator)
        return self.likelihood_given(states @ LEVELS, states @ ATTENTIVE, self.quirks(annotator, label), label)

    def likelihood_given(self, sure: FloatArray, attentive: FloatArray, quirks: Quirks, label: IntArray) -> FloatArray:
        """The same for votes that had these chances of being `sure` and `attentive`."""
        prior = self.likeness * len(self.habit)
        chance, clicked = self.unsure(quirks.leaning, label)
        chance *= (prior * (attentive - sure))[:, None]
        chance += take(self.recognise.T, label) * (prior * sure)[:, None]
        chance += attentive[:, None] * quirks.confusions
        chance /= prior + quirks.seen
        chance += ((1 - attentive) * clicked)[:, None]
        return chance

    def as_alike_as_best_explains(
        self, others: FloatArray, sure: FloatArray, attentive: FloatArray, quirks: Quirks, label: IntArray
    ) -> "Annotators":
        """With the likeness under which some votes are likeliest, given what `others` believe of their tasks."""

        def explains(team: Annotators) -> float:
            return float(np.log(row_sums(others * team.likelihood_given(sure, attentive, quirks, label))).sum())

        return max((replace(self, likeness=likeness) for likeness in LIKENESSES), key=explains)

    def unsure(self, leaning: Leaning, label: IntArray) -> tuple[FloatArray, FloatArray]:
        """The chance of each answer as a guess, shape (n, labels), and as a careless click, shape (n,)."""
        return take(self.guess.T, label) * leaning.guess, self.habit[label] * leaning.click


def _rows_or(table: FloatArray, at: IntArray, otherwise: FloatArray | float) -> FloatArray:
    """The rows `at`, and `otherwise` where that is -1 or past the end."""
    missing = (at < 0) | (at >= len(table))
    rows = take(table, np.where(missing, 0, at)) if len(table) else np.empty((len(at), table.shape[1]))
    rows[missing] = otherwise
    return laid_out(rows)
