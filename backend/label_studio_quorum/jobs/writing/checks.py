"""The life of a check's copy: made for one annotator, closed when it is over, removed once they have gone idle."""

import uuid
from datetime import datetime

from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.insight.moment import NOT_QUEUED
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.jobs.writing.ordering import Order
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.copies import Mark, copy_of
from label_studio_quorum.label_studio.project import last_requests
from label_studio_quorum.label_studio.tasks import RemoteTask
from label_studio_quorum.store.tables import CheckRow

# Those who worked this recently are kept away from another's check.
KEPT_AWAY_SECONDS = 24 * 3600
# A tab can stay open over a holiday.
HELD_SECONDS = 14 * 24 * 3600
# The only kinds of target storage from which Label Studio can delete.
_DELETING_STORAGES = ("s3", "localfiles")


def remove_copy(reader: Reader, check: CheckRow) -> None:
    """Store the copy's last answers, then delete it."""
    # If someone else has deleted it, its id may by now be one of the team's tasks, and reading it will tell.
    for copy in reader.tasks([check.id] if check.id else []):
        # A request that times out may land later. If a second had deleted the copy by then, it could hit the task that
        # gets its id, so the wait for an idle annotator starts again.
        check.over, check.time = True, reader.project.client.now()
        reader.mirror.save()
        if check.id is not None:
            reader.project.delete_copy(copy)
            reader.mirror.forget(check.id)


class Checks:
    def __init__(self, reader: Reader, order: Order, idle_seconds: float) -> None:
        self._reader = reader
        self._mirror = reader.mirror
        self._project = reader.project
        self._order = order
        self._idle_seconds = idle_seconds
        self.storage_fault: str | None = None
        """Why no copies may be made."""
        self.refusal: str | None = None

    def look_at_storages(self) -> None:
        keeping = [
            storage
            for storage in self._project.target_storages()
            if not (storage.get("can_delete_objects") and storage.get("type") in _DELETING_STORAGES)
        ]
        self.storage_fault = None
        if keeping:
            self.storage_fault = (
                f"No repeats or controls are asked for, because the target storage {keeping[0].get('title')!r} would "
                'keep their copies. For S3, or local files since Label Studio 1.23, turn on "Can delete objects '
                'from storage"; otherwise set check_rate to 0'
            )

    def record(self, decision: Decision) -> None:
        """Follow the plan's checks in the mirror, before anything is written."""
        planned = {check.number: check for check in decision.first.plan.checks}
        for row in self._mirror.checks.values():
            if planned.pop(-1 if row.number is None else row.number, None) is None and not row.over:
                row.over = True
        for check in planned.values():
            # The task may still be open for another question, and would then reach the annotator twice.
            is_open = check.purpose == Purpose.CONTROL and decision.rank[check.task] != NOT_QUEUED
            self._mirror.add_check(
                CheckRow(
                    project=self._mirror.project.key,
                    key=uuid.uuid4().hex,
                    number=check.number,
                    task=check.task,
                    annotator=check.annotator,
                    purpose=check.purpose.name.lower(),
                    time=decision.now,
                    over=bool(is_open),
                )
            )

    def unmade(self) -> list[CheckRow]:
        return [check for check in self._mirror.checks.values() if check.id is None and not check.over]

    def write(self, decision: Decision) -> bool:
        """Tells whether there was anything to write."""
        copies = list(self._mirror.copy_with_id.values())
        idle = [check for check in copies if self._is_idle(check, decision)]
        # An import counts skips as answers, so a copy arrives closed.
        unopened = [check.id for check in copies if check.id and check.is_labeled and not (check.over or check in idle)]
        for id in unopened:
            self._project.set_overlap(id, 1, is_labeled=False)
        # A check that the plan no longer needs may still be answered, which is tidier than taking it off a screen.
        unpaid = budget_left(decision.snapshot, decision.settings) == 0
        withdrawn = [check for check in (copies if unpaid else idle) if not check.is_labeled]
        for check in withdrawn:
            self._withdraw(check, decision)
        going = next((check for check in idle if not self._may_be_on_screen(check, decision)), None)
        if going:
            remove_copy(self._reader, going)
        unmade = self.unmade()
        if unmade and self._order.version:
            self.look_at_storages()
            for check in unmade:
                self._make(check, decision)
        return bool(unopened or going or withdrawn or (unmade and self._order.version))

    def _is_idle(self, check: CheckRow, decision: Decision) -> bool:
        """Pressing "previous" onto a deleted task throws an annotator out of the stream, so the copy waits for them."""
        people = {vote.annotator for vote in self._mirror.votes[check.task] if vote.check == check.key}
        last_active = decision.snapshot.last_active
        last = max([check.time, *(last_active[person] for person in people | {check.annotator} if person is not None)])
        return bool(decision.now - last > self._idle_seconds)

    def _withdraw(self, check: CheckRow, decision: Decision) -> None:
        """Take an unanswered copy out of the stream and, by deleting its skips, out of the export."""
        for copy in self._reader.tasks([check.id] if check.id else []):
            if check.id is None or check.is_labeled:
                return
            check.over = True
            if self._may_have_been_served(check, copy, decision):
                check.held_since = decision.now
            self._mirror.save()
            self._project.empty_copy(copy, copy.annotations)

    def _may_have_been_served(self, check: CheckRow, copy: RemoteTask, decision: Decision) -> bool:
        """Locks cannot be read, but an open copy is first in the queue, so any request for a task since gets it."""
        if check.annotator is None:
            return False
        user = self._mirror.annotators[check.annotator].id
        if any(skip.author == user for skip in copy.annotations):
            return False
        asked_at = max(decision.snapshot.last_active[check.annotator], last_requests(self._project.client).get(user, 0))
        return bool(asked_at > datetime.fromisoformat(check.updated_at).timestamp())

    def _may_be_on_screen(self, check: CheckRow, decision: Decision) -> bool:
        """SQLite gives a deleted task's id to the next import, so a late answer would land on another clip."""
        if check.held_since is None or check.annotator is None:
            return False
        moved_on = decision.snapshot.last_active[check.annotator] > check.held_since
        answered = any(vote.check == check.key for vote in self._mirror.votes[check.task])
        return not (moved_on or answered) and decision.now - check.held_since < HELD_SECONDS

    def _make(self, check: CheckRow, decision: Decision) -> None:
        task = self._mirror.tasks[check.task]
        if self.storage_fault or task.deleted:
            check.over = True
            return
        others = [
            annotator.id
            for annotator, last in zip(self._mirror.annotators, decision.snapshot.last_active, strict=False)
            if annotator.id and annotator.number != check.annotator and decision.now - last < KEPT_AWAY_SECONDS
        ]
        user = None if check.annotator is None else self._mirror.annotators[check.annotator].id
        mark = Mark(key=check.key, task=task.id, task_created_at=task.created_at, purpose=check.purpose, user=user)
        try:
            self._project.import_task(
                copy_of(
                    self._mirror.whole_data(task), mark, others, self._order.check_prediction(decision, task.number)
                )
            )
            self.refusal = None
        except LabelStudioError as error:
            if error.may_pass:
                raise
            check.over, self.refusal = True, f"A check could not be made: {error}"
