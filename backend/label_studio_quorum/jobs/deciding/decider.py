"""From the mirror to a decision and back: features, models and plan, for one form and one set of settings."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features.readers import choose_readers
from label_studio_quorum.insight.moment import NOT_QUEUED
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decision import Decision, Outcome
from label_studio_quorum.jobs.deciding.panel import Panel, Part
from label_studio_quorum.jobs.extracting.features import FeatureJob, readers_of
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.inputs import Input, inputs_in, inputs_of
from label_studio_quorum.label_studio.label_config import form_in, parse_form
from label_studio_quorum.label_studio.tags import root_of
from label_studio_quorum.label_table import SOURCE_NAMES
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.typed_settings import parse_extra_params

USUAL_NOTES = 0.5
"""A text field that is filled in on more than this share of the answered tasks is part of the work."""
FEWEST_NOTES = 10


def settings_for(label_config: str, extra_params: object) -> Settings:
    """What an admin typed, if it is valid and fits the form."""
    return _fitting(parse_form(label_config), inputs_of(label_config), parse_extra_params(extra_params))


def check_settings(label_config: str, extra_params: object) -> None:
    """Raises as `settings_for` does, but caches no config: for what anyone may have sent."""
    root = root_of(label_config)
    _fitting(form_in(root), inputs_in(root), parse_extra_params(extra_params))


def _fitting(form: Form, inputs: tuple[Input, ...], settings: Settings) -> Settings:
    choices = [question.choices for question in form.questions]
    if settings.decoy_labels and all(question.numeric for question in form.questions):
        raise QuorumError("decoy_labels is for choices, and this project asks for a number; remove it")
    settings.check_against(tuple(label for labels in choices for label in labels))
    for labels in choices:
        settings.model_copy(update={"decoy_labels": set(settings.decoy_labels) & set(labels)}).check_against(labels)
    if form.manual and settings.method == "self_training":
        raise QuorumError(
            f"self_training lets the model finish tasks, but they also need {form.manual[0]}; use another method"
        )
    choose_readers(inputs, settings)
    return settings


class Decider:
    """`wake` is called from the background when new features or a new model are ready."""

    def __init__(self, context: Context, mirror: Mirror, settings: Settings, wake: Callable[[], None]) -> None:
        self.label_config = mirror.project.label_config
        self.settings = settings
        self._mirror = mirror
        self._form = parse_form(self.label_config)
        self._panel = Panel(mirror, self._form, settings, wake)
        self._last: Decision | None = None
        self._task_revision = -1
        readers = readers_of(self.label_config, settings)
        if all(question.varies for question in self._form.questions):
            readers = None
        self.features = FeatureJob(context, mirror, readers, wake) if readers else None

    @property
    def busy(self) -> bool:
        return any(part.learner.busy for part in self._panel.parts) or bool(self.features and self.features.busy)

    @property
    def remark(self) -> str | None:
        """Why the model finishes no task, where that is down to the form."""
        answered = np.count_nonzero(self._last.plan.votes) if self._last else len(self._mirror.votes)
        if self._form.manual or len(self._mirror.noted) <= max(FEWEST_NOTES, USUAL_NOTES * answered):
            return self._form.remark
        names = ", ".join(map(repr, self._form.notes))
        return f"Most tasks get text in {names}, so the model finishes none. The text is kept, and is not compared"

    def decide(self, can_check: bool, now: float) -> Decision:
        """The outcome goes into the mirror, which must be saved before any of it is written to Label Studio."""
        features = self.features.collect() if self.features else None
        decision = self._panel.decide(features, can_check, self.remark is None, now)
        last = self._last if self._task_revision == self._mirror.task_revision else None
        self._record_tasks(decision, last)
        for part, outcome in zip(self._panel.parts, decision.outcomes, strict=True):
            self._record_answers(part, outcome, now, everything=last is None)
            moment = outcome.moment
            part.state = moment.state
            # A dry run's audit draws are never put to anyone, so they are not kept.
            if not self.settings.dry_run:
                self._mirror.questions[part.question.name].state = moment.state.model_dump_json()
            tasks = replace(moment.snapshot.tasks, source=moment.plan.source, label=moment.plan.label)
            part.learner.start_if_due(replace(moment.snapshot, tasks=tasks), moment.state)
        self._last, self._task_revision = decision, self._mirror.task_revision
        return decision

    def stop(self) -> None:
        if self.features:
            self.features.stop()

    def _record_tasks(self, decision: Decision, last: Decision | None) -> None:
        """Keep the plan in the task rows, and mark the tasks that it changes."""
        plan, changed = decision.plan, decision.plan.present
        if last is not None:
            moved = (decision.rank == NOT_QUEUED) != (last.rank == NOT_QUEUED)
            changed = changed & (moved | (plan.source != last.plan.source) | (plan.audited != last.plan.audited))
        for number in np.flatnonzero(changed).tolist():
            task, decided = self._mirror.tasks[number], (SOURCE_NAMES[plan.source[number]], bool(plan.audited[number]))
            if decided != (task.source, task.audited):
                task.source, task.audited = decided
            if task.finished_before and task.source == "guess" and not (task.reopened or self.settings.dry_run):
                task.reopened = True
                for outcome in decision.outcomes:
                    if outcome.question.name not in task.answers and outcome.moment.plan.source[number] == Source.GUESS:
                        self._log(outcome, number, decision.now)
            self._mirror.unchecked.add(number)

    def _record_answers(self, part: Part, outcome: Outcome, now: float, everything: bool) -> None:
        name, source = part.question.name, outcome.moment.plan.source
        last_source, last_answer = part.snapshots.remembered
        changed = (source != last_source) | ((source != Source.GUESS) & ((outcome.answer != last_answer) | everything))
        for number in np.flatnonzero(changed & part.snapshots.present).tolist():
            task = self._mirror.tasks[number]
            answers = {other: answer for other, answer in task.answers.items() if other != name}
            if source[number] != Source.GUESS:
                answers[name] = [SOURCE_NAMES[source[number]], outcome.label(number, task.data)]
            if answers != task.answers:
                task.answers = answers
                if not self.settings.dry_run and (task.reopened or not task.finished_before):
                    self._log(outcome, number, now)
            self._mirror.unchecked.add(number)
        part.snapshots.remember(source, outcome.answer)

    def _log(self, outcome: Outcome, task: int, now: float) -> None:
        confidence, votes = outcome.moment.plan.confidence[task], outcome.moment.answers[task]
        self._mirror.log_decision(self._mirror.tasks[task], outcome.question.name, now, float(confidence), int(votes))
