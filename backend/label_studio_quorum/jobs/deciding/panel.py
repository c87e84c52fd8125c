"""Deciding each of a form's questions, and then the tasks. Nothing here is written anywhere."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from label_studio_quorum.core import ticks
from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.blocks import Memo
from label_studio_quorum.core.methods import Model, decide
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.schedule import ACTIVE_SECONDS
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Snapshot, Source, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.together import together
from label_studio_quorum.core.votes import answers_by_task
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.jobs.deciding.coding import Choices
from label_studio_quorum.jobs.deciding.decision import Decision, Outcome
from label_studio_quorum.jobs.deciding.learning import Learner
from label_studio_quorum.jobs.deciding.snapshots import Snapshots
from label_studio_quorum.jobs.deciding.usage import Usage, roles
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Condition, Question
from label_studio_quorum.label_studio.ticks import Ticks
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror


class Part:
    """One question, with its own trust, model and audit."""

    def __init__(self, mirror: Mirror, question: Question, settings: Settings, wake: Callable[[], None]) -> None:
        # One question's decoy may be spelt like a point of another's scale.
        decoys = tuple(decoy for decoy in settings.decoy_labels if decoy in question.choices)
        settings = settings.model_copy(update={"decoy_labels": decoys})
        self.question = question
        self.snapshots = Snapshots(mirror, question, settings)
        self.learner = Learner(settings, wake)
        self.state = State.model_validate_json(mirror.questions[question.name].state)
        self._settings = settings
        self._memo = Memo()
        self._choices: Choices | None = None
        if isinstance(question, Ticks) and question.most != 1:
            self._choices, self._most = Choices(question, self.snapshots.keys, settings.decoy_labels), question.most
        self._pooled: tuple[Votes, int, ticks.Pooled] | None = None

    def decide(self, snapshot: Snapshot, form: Usage, unused: bool, may_label: bool, now: float) -> Outcome:
        """`form` is the usage of the question that stands for the form."""
        snapshots, settings = self.snapshots, self._settings
        model = self.learner.model_for(snapshot)
        if self.question.optional and self.question.numeric and len(filled := snapshots.usage.filled):
            # The model never leaves a number blank, so it may not finish a question that people often do.
            may_label &= bool(1 - filled.mean() <= settings.auto_label_error / 2)
        in_force = settings if may_label and not unused else settings.model_copy(update={"auto_label": False})
        if len(form.answers) > len(snapshot.votes):
            snapshot, in_force = _charged(snapshot, in_force, model, form)
        plan, state = decide(snapshot, model, self.state, in_force, now, self._memo)
        answer = snapshots.coding.answers(plan, snapshot.votes, snapshots.answer, self.question.varies)
        if self._choices:
            plan = self._by_ticks(snapshot, plan, answer, self._choices, now)
        if unused:
            plan = self._left_blank(snapshot, plan, answer)
        plan = self._with_earlier_labels(plan, answer)
        # A spare label stands for many answers, and only a vote can tell which.
        plan = _kept_open(snapshot, plan, (answer == NO_LABEL) & (plan.label != NO_LABEL))
        if not (settings.dry_run or snapshots.worked_since_connecting):
            plan = _until_work_resumes(snapshot, plan, now)
        moment = Moment(snapshot, model, state, plan, settings, self.question.key_in_words)
        return Outcome(self.question, moment, answer, snapshots.keys, snapshots.coding)

    def _by_ticks(self, snapshot: Snapshot, plan: Plan, answer: IntArray, choices: Choices, now: float) -> Plan:
        if self._pooled is None or self._pooled[0] is not snapshot.votes or self._pooled[1] != len(answer):
            ticked = choices.ticked(self.snapshots.answer, self.snapshots.longest)
            self._pooled = snapshot.votes, len(answer), ticks.pool(snapshot, self._settings, ticked, self._most)
        plan, better = ticks.settle(snapshot, plan, self._pooled[2], self._settings, now)
        answer[better] = choices.answers(self._pooled[2].chosen[np.flatnonzero(better)])
        named = self.snapshots.coding.labels(answer)
        return replace(plan, label=np.where(named == NO_LABEL, plan.label, named))

    def _left_blank(self, snapshot: Snapshot, plan: Plan, answer: IntArray) -> Plan:
        """An unused question asks for no vote, except on a task where someone has filled it in."""
        usage = self.snapshots.usage
        blank = ~snapshot.tasks.deleted & (usage.by_task(len(answer), usage.filled) == 0)
        answer[blank] = self.snapshots.keys.number(self.question.key_for([], {}))
        return replace(
            plan,
            source=np.where(blank & (plan.source != Source.EXPERT), Source.AGREED, plan.source),
            label=np.where(blank, self.snapshots.coding.labels(answer), plan.label),
            queue=plan.queue[~blank[plan.queue]],
        )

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
        self._lead: int | None = None

    def decide(self, features: Features | None, can_check: bool, may_label: bool, now: float) -> Decision:
        for part in self.parts:
            part.snapshots.refresh()
        lead, unused = roles([part.snapshots.usage for part in self.parts], self._settings)
        self._follow(lead)
        decided = partial(self._outcomes, features, can_check, lead, unused, now)
        outcomes = decided([may_label] * len(self.parts))
        # An audit pays off only if the model can finish whole tasks, so the questions begin theirs together.
        auditing = [bool(part.state.batches) for part in self.parts]
        begun = any(one.moment.state.batches and not was for one, was in zip(outcomes, auditing, strict=True))
        needed = (one for one, idle in zip(outcomes, unused, strict=True) if not (idle or one.question.conditions))
        if begun and not all(one.moment.state.batches for one in needed):
            outcomes = decided([may_label and was for was in auditing])
        parts = [(outcome.moment.snapshot, outcome.moment.plan) for outcome in outcomes]
        snapshots, budget = self.parts[lead].snapshots, self._settings.budget
        spent = budget is not None and snapshots.usage.answers_since(self._mirror.project.started) >= budget
        plan = together(parts, snapshots.present, spent, bool(self._form.manual), now)
        return Decision(self._form, self._settings, outcomes, plan, now, lead)

    def _follow(self, lead: int) -> None:
        """Checks are numbered on from the project's last, whichever question that was planned on."""
        if lead != self._lead:
            self._lead, state = lead, self.parts[lead].state
            made = max([state.checks_made, *(check.number or 0 for check in self._mirror.checks.values())])
            self.parts[lead].state = state.model_copy(update={"checks_made": made})

    def _outcomes(
        self,
        features: Features | None,
        can_check: bool,
        lead: int,
        unused: list[bool],
        now: float,
        may_label: list[bool],
    ) -> tuple[Outcome, ...]:
        outcomes: dict[str, Outcome] = {}
        tasks, leader = len(self._mirror.tasks), self.parts[lead]
        for part, idle, may in zip(self.parts, unused, may_label, strict=True):
            hidden = part.snapshots.usage.by_task(tasks) == 0 if idle else np.zeros(tasks, dtype=bool)
            for condition in part.question.conditions:
                met = [self._meeting(condition, outcomes[name]) for name in condition.questions]
                hidden |= np.any(met, axis=0) != condition.wanted
            # A choice's place in one task's list says nothing of what is in that place in another's.
            snapshot = part.snapshots.take(
                None if part.question.varies else features, can_check and part is leader, hidden
            )
            outcomes[part.question.name] = part.decide(snapshot, leader.snapshots.usage, idle, may, now)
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


def _charged(snapshot: Snapshot, settings: Settings, model: Model, form: Usage) -> tuple[Snapshot, Settings]:
    """An annotation that gave this question no vote still counts towards `max_votes` and the budget."""
    tasks = len(snapshot.tasks.deleted)
    weighty = isinstance(model, PaperModel) or model.annotators.carries_weight(form.answers["annotator"])
    own = answers_by_task(snapshot.votes, tasks)
    full = (own > 0) & (own < form.by_task(tasks)) & (form.by_task(tasks, weighty) >= settings.max_votes)
    if settings.budget is not None:
        unseen = form.answers_since(snapshot.started) - np.count_nonzero(snapshot.votes.time >= snapshot.started)
        settings = settings.model_copy(update={"budget": settings.budget - max(0, int(unseen))})
    return replace(snapshot, tasks=replace(snapshot.tasks, exhausted=full)), settings


def _until_work_resumes(snapshot: Snapshot, plan: Plan, now: float) -> Plan:
    """Connecting closes nothing: half-answered tasks stay open until someone has worked on the connected project.

    It may be that nobody can, having answered them all, so the wait is no longer than for any absent annotator.
    """
    if now - snapshot.started > ACTIVE_SECONDS:
        return plan
    return _kept_open(snapshot, plan, snapshot.tasks.source == Source.GUESS)


def _kept_open(snapshot: Snapshot, plan: Plan, tasks: BoolArray) -> Plan:
    held = tasks & (plan.source != Source.GUESS) & ~snapshot.tasks.finished_before & ~snapshot.tasks.deleted
    source = np.where(held, Source.GUESS, plan.source)
    return replace(plan, source=source, queue=np.concatenate([plan.queue, np.flatnonzero(held)]))
