"""A plan, together with all that it was made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.methods import Model
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.scale import best_label, chance_of, scale_of
from label_studio_quorum.core.schedule import ACTIVE_SECONDS
from label_studio_quorum.core.snapshot import Snapshot, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.jobs.snapshots import work_has_begun
from label_studio_quorum.label_studio.label_config import Question
from label_studio_quorum.settings import Settings


@dataclass(frozen=True)
class Decision:
    question: Question
    settings: Settings
    snapshot: Snapshot
    model: Model
    state: State
    plan: Plan
    now: float

    @cached_property
    def moment(self) -> Moment:
        return Moment(self.snapshot, self.model, self.state, self.plan, self.settings)

    @property
    def rank(self) -> IntArray:
        return self.moment.rank

    @property
    def votes(self) -> IntArray:
        """Votes on each task, without checks. Shape (tasks,)."""
        return self.moment.answers

    @cached_property
    def parked(self) -> int:
        return int(((self.plan.source == Source.GUESS) & ~self.snapshot.tasks.deleted).sum()) - len(self.plan.queue)

    def has_the_evidence_of(self, other: "Decision | None") -> bool:
        """The same model and the same votes, which snapshots share for as long as they stay the same."""
        return other is not None and self.model is other.model and self.snapshot.votes is other.snapshot.votes

    def guesses(self, tasks: list[int]) -> list[tuple[str, float] | None]:
        """The model's own label and score for each task. Unlike the plan's label, it gives away no vote on the task."""
        opinions = self.model.opinion(np.array(tasks, dtype=np.int64))
        if opinions is None:
            return [None] * len(tasks)
        known, scale = ~np.isnan(opinions[:, 0]), scale_of(self.snapshot, self.settings)
        opinions = np.nan_to_num(opinions)
        labels = best_label(scale, opinions)
        return [
            (self.question.labels[label], float(score)) if has_one else None
            for label, score, has_one in zip(labels, chance_of(scale, opinions, labels), known, strict=True)
        ]


def until_work_resumes(plan: Plan, snapshot: Snapshot, now: float) -> Plan:
    """Connecting closes nothing: half-answered tasks stay open until someone has worked on the connected project.

    It may be that nobody can, having answered them all, so the wait is no longer than for any absent annotator.
    """
    if work_has_begun(snapshot.last_active, snapshot.started) or now - snapshot.started > ACTIVE_SECONDS:
        return plan
    tasks = snapshot.tasks
    held = (plan.source != Source.GUESS) & (tasks.source == Source.GUESS) & ~tasks.finished_before & ~tasks.deleted
    source = np.where(held, Source.GUESS, plan.source)
    return replace(plan, source=source, queue=np.concatenate([plan.queue, np.flatnonzero(held)]))
