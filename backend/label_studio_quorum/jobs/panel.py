"""Deciding each of a form's questions, and then the tasks. Nothing here is written anywhere."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from label_studio_quorum.core import ticks
from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.methods import decide
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.schedule import ACTIVE_SECONDS
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Snapshot, Source, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.together import together
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.jobs.coding import Choices
from label_studio_quorum.jobs.decision import Decision, Outcome
from label_studio_quorum.jobs.learning import Learner
from label_studio_quorum.jobs.snapshots import Snapshots
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Condition, Question, Ticks
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror


class Part:
    """One question, with its own trust, model and audit."""

    def __init__(self, mirror: Mirror, question: Question, settings: Settings, wake: Callable[[], None]) -> None:
        self.question = question
        self.snapshots = Snapshots(mirror, question, settings)
        self.learner = Learner(settings, wake)
        # Another question may have been the first when the project's earlier checks were numbered.
        state = State.model_validate_json(mirror.questions[question.name].state)
        made = max([state.checks_made, *(check.number or 0 for check in mirror.checks.values())])
        self.state = state.model_copy(update={"checks_made": made})
        self._settings = settings
        self._choices: Choices | None = None
        if isinstance(question, Ticks) and question.most != 1:
            self._choices, self._most = Choices(question, self.snapshots.keys, settings.decoy_labels), question.most
        self._pooled: tuple[Votes, int, ticks.Pooled] | None = None

    def decide(self, snapshot: Snapshot, may_label: bool, now: float) -> Outcome:
        snapshots, settings = self.snapshots, self._settings
        model = self.learner.model_for(snapshot)
        # The model never leaves a number blank, so it may not finish a question that people often do.
        may_label &= snapshots.blank_share <= settings.auto_label_error / 2
        in_force = settings if may_label else settings.model_copy(update={"auto_label": False})
        plan, state = decide(snapshot, model, self.state, in_force, now)
        answer = snapshots.coding.answers(plan, snapshot.votes, snapshots.answer, self.question.varies)
        if self._choices:
            plan = self._by_ticks(snapshot, plan, answer, self._choices, now)
        plan = self._with_earlier_labels(plan, answer)
        # A spare label stands for many answers, and only a vote can tell which.
        plan = _kept_open(snapshot, plan, (answer == NO_LABEL) & (plan.label != NO_LABEL))
        if not settings.dry_run:
            plan = _until_work_resumes(snapshot, plan, now)
        moment = Moment(snapshot, model, state, plan, settings)
        return Outcome(self.question, moment, answer, snapshots.keys, snapshots.coding)

    def _by_ticks(self, snapshot: Snapshot, plan: Plan, answer: IntArray, choices: Choices, now: float) -> Plan:
        if self._pooled is None or self._pooled[0] is not snapshot.votes or self._pooled[1] != len(answer):
            ticked = choices.ticked(self.snapshots.answer, self.snapshots.longest)
            self._pooled = snapshot.votes, len(answer), ticks.pool(snapshot, self._settings, ticked, self._most)
        plan, better = ticks.settle(snapshot, plan, self._pooled[2], self._settings, now)
        answer[better] = choices.answers(self._pooled[2].chosen[np.flatnonzero(better)])
        named = self.snapshots.coding.labels(answer)
        return replace(plan, label=np.where(named == NO_LABEL, plan.label, named))

    def _with_earlier_labels(self, plan: Plan, answer: IntArray) -> Plan:
        """A task that was finished under an earlier connection keeps the final label that it was given then."""
        earlier = self.snapshots.earlier_labels()
        tasks, sources, answers = earlier[plan.source[earlier[:, 0]] != Source.GUESS].T
        source, label = plan.source.copy(), plan.label.copy()
        source[tasks] = np.where(sources == Source.GUESS, Source.UNRESOLVED, sources)
        answer[tasks], label[tasks] = answers, self.snapshots.coding.labels(answers)
        return replace(plan, source=source, label=label)


class Panel:
    """`wake` is called from the background when a new model is ready."""

    def __init__(self, mirror: Mirror, form: Form, settings: Settings, wake: Callable[[], None]) -> None:
        self._mirror = mirror
        self._form = form
        self._settings = settings
        if form.manual:
            settings = settings.model_copy(update={"auto_label": False})
        self.parts = [Part(mirror, question, settings, wake) for question in form.questions]

    def decide(self, features: Features | None, can_check: bool, may_label: bool, now: float) -> Decision:
        outcomes = self._outcomes(features, can_check, [may_label] * len(self.parts), now)
        # An audit pays off only if the model can finish whole tasks, so the questions begin theirs together.
        auditing = [bool(part.state.batches) for part in self.parts]
        begun = any(one.moment.state.batches and not was for one, was in zip(outcomes, auditing, strict=True))
        if begun and not all(one.moment.state.batches or one.question.conditions for one in outcomes):
            outcomes = self._outcomes(features, can_check, [may_label and was for was in auditing], now)
        parts = [(outcome.moment.snapshot, outcome.moment.plan) for outcome in outcomes]
        plan = together(parts, self.parts[0].snapshots.present, self._settings, bool(self._form.manual), now)
        return Decision(self._form, self._settings, outcomes, plan, now)

    def _outcomes(
        self, features: Features | None, can_check: bool, may_label: list[bool], now: float
    ) -> tuple[Outcome, ...]:
        outcomes: dict[str, Outcome] = {}
        for part, may in zip(self.parts, may_label, strict=True):
            hidden = np.zeros(len(self._mirror.tasks), dtype=bool)
            for condition in part.question.conditions:
                met = [self._meeting(condition, outcomes[name]) for name in condition.questions]
                hidden |= np.any(met, axis=0) != condition.wanted
            # A choice's place in one task's list says nothing of what is in that place in another's.
            snapshot = part.snapshots.take(
                None if part.question.varies else features, can_check and not outcomes, hidden
            )
            outcomes[part.question.name] = part.decide(snapshot, may, now)
        return tuple(outcomes.values())

    def _meeting(self, condition: Condition, outcome: Outcome) -> BoolArray:
        """The tasks whose best answer so far picks one of the condition's choices."""

        def met(task: int) -> bool:
            label = outcome.label(task, self._mirror.tasks[task].data)
            return label is not None and condition.met_by(outcome.question.value_for(label))

        if outcome.question.varies:
            return np.array([met(task) for task in range(len(outcome.answer))], dtype=bool)
        _, examples, kind = np.unique(outcome.answer, return_index=True, return_inverse=True)
        return np.array([met(task) for task in examples.tolist()], dtype=bool)[kind]


def _until_work_resumes(snapshot: Snapshot, plan: Plan, now: float) -> Plan:
    """Connecting closes nothing: half-answered tasks stay open until someone has worked on the connected project.

    It may be that nobody can, having answered them all, so the wait is no longer than for any absent annotator.
    """
    if (snapshot.last_active >= snapshot.started).any() or now - snapshot.started > ACTIVE_SECONDS:
        return plan
    return _kept_open(snapshot, plan, snapshot.tasks.source == Source.GUESS)


def _kept_open(snapshot: Snapshot, plan: Plan, tasks: BoolArray) -> Plan:
    held = tasks & (plan.source != Source.GUESS) & ~snapshot.tasks.finished_before & ~snapshot.tasks.deleted
    source = np.where(held, Source.GUESS, plan.source)
    return replace(plan, source=source, queue=np.concatenate([plan.queue, np.flatnonzero(held)]))
