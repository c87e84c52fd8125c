"""The life of a check's copy: made for one annotator, closed when it is over, removed once they have gone idle."""

import uuid

from label_studio_quorum.jobs.decision import Decision
from label_studio_quorum.jobs.ordering import Order
from label_studio_quorum.jobs.reading import Reader
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.copies import Mark, copy_of
from label_studio_quorum.store.tables import CheckRow

# Those who worked this recently are kept away from another's check.
KEPT_AWAY_SECONDS = 24 * 3600
# The only kinds of target storage from which Label Studio can delete.
_DELETING_STORAGES = ("s3", "localfiles")


def remove_copy(reader: Reader, check: CheckRow) -> None:
    """Store the copy's last answers, then delete it."""
    # If someone else has deleted it, its id may by now be one of the team's tasks, and reading it will tell.
    for copy in reader.tasks([check.id] if check.id else []):
        check.over = True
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
                'keep their copies. For S3 or local files, turn on "Can delete objects from storage"; otherwise set '
                "check_rate to 0"
            )

    def record(self, decision: Decision) -> None:
        """Follow the plan's checks in the mirror, before anything is written."""
        planned = {check.number: check for check in decision.plan.checks}
        for row in self._mirror.checks.values():
            if planned.pop(-1 if row.number is None else row.number, None) is None and not row.over:
                row.over = True
        for check in planned.values():
            self._mirror.add_check(
                CheckRow(
                    project=self._mirror.project.key,
                    key=uuid.uuid4().hex,
                    number=check.number,
                    task=check.task,
                    annotator=check.annotator,
                    purpose=check.purpose.name.lower(),
                    time=decision.now,
                )
            )

    def write(self, decision: Decision) -> bool:
        """Tells whether there was anything to write."""
        mirror = self._mirror
        idle = [check for check in mirror.copy_with_id.values() if self._is_idle(check, decision)]
        if idle:
            remove_copy(self._reader, idle[0])
        withdrawn = [id for id, check in mirror.copy_with_id.items() if check.over and not check.is_labeled]
        for id in withdrawn:
            self._project.set_overlap(id, 0, is_labeled=True)
        unmade = [check for check in mirror.checks.values() if check.id is None and not check.over]
        if unmade and self._order.version:
            self.look_at_storages()
            for check in unmade:
                self._make(check, decision)
        return bool(idle or withdrawn or (unmade and self._order.version))

    def _is_idle(self, check: CheckRow, decision: Decision) -> bool:
        """Pressing "previous" onto a deleted task throws an annotator out of the stream, so the copy waits for them."""
        votes = self._mirror.votes[check.task]
        people = {vote.annotator for vote in votes if vote.check == check.key} | {check.annotator}
        last = max([check.time, *(decision.snapshot.last_active[person] for person in people if person is not None)])
        # Listening to a long clip is not being idle.
        listening = min((vote.lead_time for vote in votes if vote.lead_time), default=0.0)
        return bool(decision.now - last > max(self._idle_seconds, 0.0 if check.over else 2 * listening))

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
        mark = Mark(key=check.key, task=task.id, task_created_at=task.created_at, purpose=check.purpose)
        try:
            self._project.import_task(
                copy_of(task.data, mark, others, self._order.check_prediction(decision, task.number))
            )
            self.refusal = None
        except LabelStudioError as error:
            if error.may_pass:
                raise
            check.over, self.refusal = True, f"A check could not be made: {error}"
