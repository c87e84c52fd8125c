"""How annotators answer, and so what a vote says about its task.

An attentive annotator recognises the label with a chance that is their skill, and otherwise guesses as the whole team
does on such tasks, with a leaning of their own. Their own confusions refine that as their votes mount up.
"""

from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray, find
from label_studio_quorum.core.skill import ATTENTIVE, LEVELS, Skill

PERSONAL_PRIOR = 1.0
"""What skill implies about someone's confusions is worth this many votes in each cell of their own matrix."""
BENEFIT_OF_THE_DOUBT = 17
"""Answers before which nobody is written off, as a careful person can start with a few hard tasks."""
MIN_TRUST = 0.3
"""Below this a vote carries no weight, or below half the team's trust where the work is hard for everyone."""


@dataclass(frozen=True)
class Quirks:
    """What sets the annotators of some votes apart from the team. Each array has shape (votes, labels)."""

    leaning: FloatArray
    """How much more often than others they pick each answer when unsure."""
    confusions: FloatArray
    """How often they gave this vote's answer to tasks of each label."""
    seen: FloatArray
    """Tasks of each label that they have answered."""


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
    """Shape (answers, labels). As in `Quirks`, like the next two."""
    seen: FloatArray
    """Shape (annotators, labels)."""
    leaning: FloatArray
    """Shape (annotators, labels)."""

    def current(self, annotator: IntArray) -> FloatArray:
        """Present skill, shape (n, states). Someone who joined since is a newcomer."""
        return np.vstack([self.skill.now, self.skill.team])[np.minimum(annotator, len(self.skill.now))]

    def trust(self, annotator: IntArray) -> FloatArray:
        """Present accuracy, on a scale from chance (0) to perfect (1)."""
        return np.asarray(self.current(annotator) @ LEVELS)

    def relative(self, trust: FloatArray) -> FloatArray:
        """As a multiple of the team's."""
        return trust / float(self.skill.team @ LEVELS)

    def carries_weight(self, annotator: IntArray, trust: FloatArray | None = None) -> BoolArray:
        """At present, or for votes that were given with this `trust`."""
        trust = self.trust(annotator) if trust is None else trust
        newcomer = np.append(self.work, 0)[np.minimum(annotator, len(self.work))] < BENEFIT_OF_THE_DOUBT
        return np.asarray(newcomer | self.is_enough(trust))

    def is_enough(self, trust: FloatArray) -> BoolArray:
        """Without a newcomer's benefit of the doubt."""
        return (trust >= MIN_TRUST) | (self.relative(trust) >= 0.5)

    def typical(self) -> FloatArray:
        """The confusion matrix of the next vote, whoever gives it. Shape (labels, labels)."""
        sure, attentive = self.skill.team @ LEVELS, self.skill.team @ ATTENTIVE
        return np.asarray(sure * self.recognise + (attentive - sure) * self.guess + (1 - attentive) * self.habit)

    def likelihood(self, annotator: IntArray, label: IntArray) -> FloatArray:
        """The chance of each new vote under each label of its task. Shape (n, labels)."""
        nothing, row = np.zeros(len(self.habit)), np.minimum(annotator, len(self.seen))
        quirks = Quirks(
            leaning=np.vstack([self.leaning, nothing + 1])[row],
            confusions=np.vstack([self.confusions, nothing])[find(self.answers, annotator * len(self.habit) + label)],
            seen=np.vstack([self.seen, nothing])[row],
        )
        return self.likelihood_given(self.current(annotator), quirks, label)

    def likelihood_given(self, states: FloatArray, quirks: Quirks, label: IntArray) -> FloatArray:
        """The same for votes whose annotators were in these `states`."""
        sure, attentive = (states @ LEVELS)[:, None], (states @ ATTENTIVE)[:, None]
        guessed, clicked = self.unsure(quirks.leaning, label)
        from_skill = guessed * (attentive - sure) + self.recognise.T[label] * sure
        prior = PERSONAL_PRIOR * len(self.habit)
        personal = (prior * from_skill + attentive * quirks.confusions) / (prior + quirks.seen)
        return np.asarray(personal + (states[:, 0] * clicked)[:, None])

    def unsure(self, leaning: FloatArray, label: IntArray) -> tuple[FloatArray, FloatArray]:
        """The chance of each answer as a guess, shape (n, labels), and as a careless click, shape (n,)."""
        own = leaning[np.arange(len(label)), label]
        guessed = self.guess.T[label] * own[:, None] / (leaning @ self.guess.T)
        return guessed, self.habit[label] * own / (leaning @ self.habit)
