"""A plan, together with all that it was made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.scale import best_label, chance_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Source
from label_studio_quorum.core.together import TaskPlan
from label_studio_quorum.insight.moment import Moment, ranks
from label_studio_quorum.jobs.deciding.ballots import Keys
from label_studio_quorum.jobs.deciding.coding import Coding
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Data, Question
from label_studio_quorum.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """Of one question."""

    question: Question
    moment: Moment
    answer: IntArray
    """Shape (tasks,). The final answer or the best so far, as a number of `keys`, or `NO_LABEL`."""
    keys: Keys
    coding: Coding

    def label(self, task: int, data: Data) -> str | None:
        return self.label_of(self.answer[task], data)

    def label_of(self, answer: int, data: Data) -> str | None:
        return None if answer == NO_LABEL else self.question.label_of(self.keys.texts[answer], data)

    def guesses(self, tasks: list[int]) -> list[tuple[str | None, float]]:
        """The model's own label and score for each task. Unlike the plan's label, it gives away no vote on the task."""
        opinions, scale = self.moment.model.opinion(np.array(tasks, dtype=np.int64)), self.moment.scale
        if opinions is None:
            return [(None, 0.0)] * len(tasks)
        known, opinions = ~np.isnan(opinions[:, 0]), np.nan_to_num(opinions)
        labels = best_label(scale, opinions)
        answers, scores = np.where(known, self.coding.key_of[labels], NO_LABEL), chance_of(scale, opinions, labels)
        # There is no model where the choices come from the task's data.
        return [(self.label_of(answer, {}), score) for answer, score in zip(answers, scores.tolist(), strict=True)]


@dataclass(frozen=True)
class Decision:
    form: Form
    settings: Settings
    outcomes: tuple[Outcome, ...]
    """In the order of the form's questions."""
    plan: TaskPlan
    now: float
    lead: int = 0
    """The question that stands for the form: the first that every task asks and that people use."""

    @property
    def first(self) -> Moment:
        """Of the `lead` question. Checks are planned on it, and their answers serve all."""
        return self.outcomes[self.lead].moment

    @property
    def snapshot(self) -> Snapshot:
        return self.first.snapshot

    @cached_property
    def rank(self) -> IntArray:
        return ranks(self.plan.queue, len(self.plan.source))

    @cached_property
    def parked(self) -> int:
        return int(((self.plan.source == Source.GUESS) & self.plan.present).sum()) - len(self.plan.queue)

    def has_the_models_of(self, other: "Decision | None") -> bool:
        return (
            other is not None
            and self.form == other.form
            and all(
                one.moment.model is two.moment.model for one, two in zip(self.outcomes, other.outcomes, strict=True)
            )
        )

    def has_the_evidence_of(self, other: "Decision | None") -> bool:
        """The same models and the same votes, which snapshots share for as long as they stay the same."""
        return (
            other is not None
            and self.has_the_models_of(other)
            and all(
                one.moment.snapshot.votes is two.moment.snapshot.votes
                for one, two in zip(self.outcomes, other.outcomes, strict=True)
            )
        )

    def guesses(self, tasks: list[int]) -> list[dict[str, tuple[str, float]]]:
        """For each task, the model's label and score by question."""
        found: list[dict[str, tuple[str, float]]] = [{} for _ in tasks]
        for outcome in self.outcomes:
            for guessed, (label, score) in zip(found, outcome.guesses(tasks), strict=True):
                if label is not None:
                    guessed[outcome.question.name] = label, score
        return found

    def predictions(self, tasks: list[int]) -> list[tuple[list[dict[str, Any]], float] | None]:
        """For each task, the model's result and the lowest of its scores."""
        found = []
        for guessed in self.guesses(tasks):
            items = self.form.items({name: label for name, (label, _) in guessed.items()})
            found.append(([*items.values()], min(guessed[name][1] for name in items)) if items else None)
        return found
