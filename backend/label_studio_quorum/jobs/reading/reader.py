"""Bringing the mirror up to date with as little reading as will miss nothing."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.jobs.reading.intake import Intake, stamp_of
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Details, Project
from label_studio_quorum.label_studio.tasks import RemoteTask, Stamp
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import CheckRow, TaskRow

# Label Studio stamps a change before it commits it, and its clock is known to within two seconds.
OVERLAP_SECONDS = 3


@dataclass(frozen=True)
class Reader:
    project: Project
    mirror: Mirror
    accounts: Accounts

    @property
    def intake(self) -> Intake:
        return Intake(self.mirror, parse_form(self.mirror.project.label_config), self.accounts)

    def changes(self) -> bool:
        """Read what changed since the last call, or everything at the first. Tells whether anything was new."""
        row, began = self.mirror.project, self.project.client.now()
        everything = row.read_at is None
        seen, news = set(), False
        for remote in self.project.tasks.changed(None if row.read_at is None else row.read_at - OVERLAP_SECONDS):
            news |= self._differs(remote.stamp)
            seen.add(remote.stamp.id)
            self.intake.file(remote)
        if everything:
            self._forget_all_but(seen)
        row.read_at = began
        return news

    def changes_among(self, ids: Collection[int], since: float) -> bool:
        """Tells whether anything was new. The next call of `changes` reads these again."""
        found = [
            one for one in self.project.tasks.changed_among(ids, since - OVERLAP_SECONDS) if self._differs(one.stamp)
        ]
        for remote in found:
            self.intake.file(remote)
        return bool(found)

    def compare(self, stamps: Iterable[Stamp]) -> None:
        """Read again the tasks that the mirror has otherwise."""
        self.tasks([stamp.id for stamp in stamps if self._differs(stamp)])

    def scan(self) -> None:
        """Compare every task. Deletions, and overlaps that Label Studio rewrites in bulk, leave no other trace."""
        stamps = self.project.tasks.stamps(None)
        self._forget_all_but({stamp.id for stamp in stamps})
        self.compare(stamps)

    def tasks(self, ids: Collection[int]) -> list[RemoteTask]:
        """Read these again. Returns those that still exist."""
        found = list(self.project.tasks.by_id(ids))
        for remote in found:
            self.intake.file(remote)
        for id in set(ids) - {remote.stamp.id for remote in found}:
            self.mirror.forget(id)
        return found

    def matches(self, details: Details) -> bool:
        """Whether the mirror agrees with Label Studio's own counts."""
        rows: list[TaskRow | CheckRow] = [*self.mirror.task_with_id.values(), *self.mirror.copy_with_id.values()]
        return (len(rows), sum(row.is_labeled for row in rows)) == (details.tasks, details.finished)

    def _differs(self, stamp: Stamp) -> bool:
        row = self.mirror.task_with_id.get(stamp.id) or self.mirror.copy_with_id.get(stamp.id)
        return row is None or stamp_of(row) != stamp

    def _forget_all_but(self, ids: set[int]) -> None:
        for id in (self.mirror.task_with_id.keys() | self.mirror.copy_with_id.keys()) - ids:
            self.mirror.forget(id)
