"""Closing, reopening and parking: the writes that make each task in Label Studio match the plan."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.insight.moment import NOT_QUEUED
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.jobs.writing.ordering import Order
from label_studio_quorum.jobs.writing.pruning import Pruner
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.final_labels import FinalLabels, Verdict, Verdicts
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.project import PredictionsDropped
from label_studio_quorum.label_studio.versions import version_name
from label_studio_quorum.store.tables import TaskRow

# A backlog is written in slices, with a fresh read between them, so that a new vote never waits for all of it.
SLICE_SECONDS = 1.0
# From this many labels on, the bulk routes are quicker than a request for each.
BULK_FROM = 12
# Deleting a version locks Label Studio's SQLite, for some seconds at this size.
BULK_SIZE = 1000
IMPORT_SIZE = 10_000


@dataclass(frozen=True)
class Steps:
    """What one task needs, in the order that it is done."""

    task: TaskRow
    remove: list[dict[str, Any]]
    change: Verdicts | None
    add: Verdicts | None
    overlap: int | None
    stays_open: bool

    def __bool__(self) -> bool:
        return bool(self.task.edits or self.remove or self.change or self.add) or self.overlap is not None


def steps_for(task: TaskRow, verdicts: Verdicts | None, wants_vote: bool, spare_slots: int = 0) -> Steps:
    kept = task.finals[0] if verdicts and task.finals else None
    remove = [final for final in task.finals if final is not kept]
    answers = {name: [verdict.source, verdict.label] for name, verdict in (verdicts or {}).items()}
    change = verdicts if kept and kept["answers"] != answers else None
    add = None if kept else verdicts
    authors = task.authors + (verdicts is not None)
    # Label Studio works `is_labeled` out afresh whenever an annotation is written, and at no other time.
    closed = authors >= task.overlap if remove or change or add else task.is_labeled
    if wants_vote:
        needed = max(task.authors, task.slots) + 1 + spare_slots
        overlap = needed if closed or task.overlap < needed else None
    else:
        # With an overlap above its authors, the next edit would open the task again.
        overlap = None if closed and task.overlap <= authors else authors
    return Steps(task, remove, change, add, overlap, wants_vote)


def in_turn(due: list[Steps], answered: set[int], rank: IntArray) -> tuple[list[Steps], list[Steps]]:
    """The `answered` tasks that want another vote, in the queue's order, and then the rest.

    An answer closes its task in Label Studio, so nobody can give the next vote until it is reopened, while a final
    label can wait. Of tasks with no new answer, those to close come first, since they still draw votes.
    """
    due = sorted(due, key=lambda steps: (steps.task.number not in answered, rank[steps.task.number]))
    waiting = {steps.task.number for steps in due if steps.stays_open} & answered
    return [one for one in due if one.task.number in waiting], [one for one in due if one.task.number not in waiting]


def _verdicts(decision: Decision, task: TaskRow) -> Verdicts | None:
    """Those that go into a closed task's final label."""
    verdicts = {}
    for outcome in decision.outcomes:
        source, label = task.answers.get(outcome.question.name, (None, None))
        if label is not None:
            confidence, votes = outcome.moment.plan.confidence[task.number], outcome.moment.answers[task.number]
            verdicts[outcome.question.name] = Verdict(label, source, float(confidence), int(votes))
    written = decision.form.items({name: verdict.label for name, verdict in verdicts.items()})
    return {name: verdicts[name] for name in written} or None


class Closer:
    def __init__(self, context: Context, reader: Reader, order: Order, pruner: Pruner) -> None:
        self._context = context
        self._reader = reader
        self._mirror = reader.mirror
        self._project = reader.project
        self._order = order
        self._pruner = pruner
        self._not_importable: Form | None = None
        self.written: set[int] = set()
        """The ids of the tasks in the last slice."""
        self.refused: dict[int, str] = {}
        """Why Label Studio refused a task's write, by task number. Such a task waits until this is cleared."""

    def write(self, decision: Decision) -> bool:
        """Write one slice of the differences. Tells whether there were any."""
        mirror, deadline = self._mirror, time.monotonic() + SLICE_SECONDS
        spare = self._spare_slots(decision)
        if spare:
            mirror.unchecked.update(decision.plan.queue.tolist())
        numbers = mirror.unchecked - self.refused.keys()
        due = [steps for number in numbers if (steps := self._steps(decision, number, spare))]
        mirror.unchecked -= numbers - {steps.task.number for steps in due}
        mirror.answered &= mirror.unchecked
        self.written = {steps.task.id for steps in due}
        if not due:
            return False
        waiting, rest = in_turn(due, mirror.answered, decision.rank)
        labels = FinalLabels(self._project, self._context.accounts.own(), decision.form)
        many = len(due) >= BULK_FROM
        self._write_each(decision, waiting, labels, many, deadline)
        if not (many and not 0 < len(mirror.answered) < BULK_FROM and self._write_in_bulk(decision, rest, labels)):
            self._write_each(decision, rest, labels, many, deadline)
        return True

    def _write_each(
        self, decision: Decision, due: list[Steps], labels: FinalLabels, many: bool, deadline: float
    ) -> None:
        mirror = self._mirror
        self._order.outdated |= many and any(steps.stays_open for steps in due)
        for steps in due:
            try:
                self._write_one(decision, steps, labels, place=not many or steps.task.number in mirror.answered)
            except LabelStudioError as error:
                if error.may_pass or error.status == 401:
                    raise
                self._reader.tasks([steps.task.id])
                if error.status not in (404, 409):
                    self.refused[steps.task.number] = str(error)
            mirror.answered.discard(steps.task.number)
            if time.monotonic() > deadline:
                break

    def _steps(self, decision: Decision, number: int, spare_slots: int) -> Steps:
        task = self._mirror.tasks[number]
        gets_one = task.source != "guess" and (task.reopened or not task.finished_before or task.finals)
        return steps_for(
            task,
            _verdicts(decision, task) if gets_one else None,
            bool(decision.rank[number] != NOT_QUEUED),
            spare_slots,
        )

    def _spare_slots(self, decision: Decision) -> int:
        """Whoever walks away holds a lock on one task for a day. Locks cannot be read, but a spare slot gets past one.

        It is given only when work has stopped with few tasks left, since two people may then answer one task at once.
        """
        last_active = decision.snapshot.last_active
        people = len(last_active)
        stopped = people > 0 and decision.now - last_active.max() > self._context.config.idle_seconds
        return people if stopped and len(decision.plan.queue) <= 2 * people else 0

    def _write_one(self, decision: Decision, steps: Steps, labels: FinalLabels, place: bool) -> None:
        task = steps.task
        if task.edits:
            for edit in task.edits:
                labels.credit(edit["id"], edit["editor"])
            return
        if steps.stays_open and task.is_labeled and place:
            self._order.place(decision, task.number)
        for final in steps.remove:
            labels.remove(final["id"])
        if steps.change:
            labels.change(task.finals[0]["id"], steps.change)
        if steps.add:
            labels.add(task.id, steps.add)
        if steps.overlap is not None:
            self._project.set_overlap(task.id, steps.overlap, is_labeled=not steps.stays_open)

    def _write_in_bulk(self, decision: Decision, due: list[Steps], labels: FinalLabels) -> bool:
        return self._add_in_bulk(decision, due, labels) or self._remove_in_bulk(due, labels)

    def _add_in_bulk(self, decision: Decision, due: list[Steps], labels: FinalLabels) -> bool:
        adding = [(steps.task.id, steps.add) for steps in due if steps.add and not steps.task.edits][:IMPORT_SIZE]
        # A bulk write does not reach a target storage.
        if len(adding) < BULK_FROM or labels.form == self._not_importable or self._project.target_storages():
            return False
        # Any import recounts each task that has a label, so a new order would afterwards cost as much as these do.
        if self._order.is_due(decision):
            self._order.write(decision)
        now, installation = self._project.client.now(), self._context.store.installation
        by_version = {
            version_name("final", installation, now + number / 500): dict(adding[at : at + BULK_SIZE])
            for number, at in enumerate(range(0, len(adding), BULK_SIZE))
        }
        self._pruner.versions.update(by_version)
        try:
            self._reader.just_added = labels.add_many(by_version)
        except PredictionsDropped:
            self._not_importable = labels.form
        return True

    def _remove_in_bulk(self, due: list[Steps], labels: FinalLabels) -> bool:
        removing = [steps.task for steps in due if steps.remove and steps.remove == steps.task.finals][:BULK_SIZE]
        if len(removing) < BULK_FROM or not self._project.deletes_by_author():
            return False
        # The bulk route takes all of an account's annotations on a task, so see that they are all still Quorum's.
        self._reader.tasks([task.id for task in removing])
        people = {annotator.id for annotator in self._mirror.annotators}
        by_author = defaultdict(list)
        for task in removing:
            if task.finals and not (task.deleted or task.edits or task.finals[0]["author"] in people):
                by_author[task.finals[0]["author"]].append(task.id)
        for author, ids in by_author.items():
            labels.remove_many(ids, author)
        return bool(by_author)
