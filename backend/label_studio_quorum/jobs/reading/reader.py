"""Bringing the mirror up to date with as little reading as will miss nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from label_studio_quorum.jobs.accounts import Accounts
from label_studio_quorum.jobs.reading.intake import Intake
from label_studio_quorum.label_studio.accounts import OWN_DOMAIN
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.project import Details, Project
from label_studio_quorum.label_studio.tasks import IDS_A_REQUEST, Openness, RemoteTask, Stamp, as_stamped
from label_studio_quorum.store.mirror import Mirror

# Label Studio stamps a change before it commits it, and its clock is known to within two seconds.
OVERLAP_SECONDS = 3


class Reader:
    def __init__(self, project: Project, mirror: Mirror, accounts: Accounts) -> None:
        self.project = project
        self.mirror = mirror
        self.accounts = accounts
        self.just_added: Mapping[int, Any] = {}
        """The results of a bulk write, by task id. They hold only for the very next look at what changed."""
        self._in_overlap = 0
        """How many of the tasks that `changes` last read it will meet again."""

    @property
    def intake(self) -> Intake:
        return Intake(self.mirror, parse_form(self.mirror.project.label_config), self.accounts)

    def changes(self) -> bool:
        """Read what changed since the last call, or everything at the first. Tells whether anything was new."""
        row, began = self.mirror.project, self.project.client.now()
        overlap, intake = as_stamped(began - OVERLAP_SECONDS), self.intake
        seen, news, in_overlap = set(), False, 0
        for remote in self._changed(row.read_at):
            news |= self._differs(remote.stamp)
            seen.add(remote.stamp.id)
            in_overlap += remote.stamp.updated_at > overlap
            intake.file(remote)
        if row.read_at is None:
            self._forget_all_but(seen)
        row.read_at, self._in_overlap = began, in_overlap
        return news

    def changes_among(self, ids: Collection[int], since: float) -> bool:
        """Tells whether anything was new. The next call of `changes` reads these again."""
        self.just_added = {}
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
        self.changes()
        stamps, intake = self._all_stamps(), self.intake
        self._forget_all_but({stamp.id for stamp in stamps})
        for stamp in stamps:
            intake.file_rewrite(stamp)
        self.compare(stamps)

    def recount(self) -> None:
        """Read what changed, and scan only if Label Studio then counts tasks of some openness otherwise."""
        self.changes()
        tasks, counts = (
            self.project.tasks,
            Counter(Openness(row.overlap, row.is_labeled) for row in self.mirror.listed()),
        )
        if tasks.count() != counts.total() or any(tasks.count(openness=one) != counts[one] for one in counts):
            self.scan()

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
        rows = self.mirror.listed()
        return (len(rows), sum(row.is_labeled for row in rows)) == (details.tasks, details.finished)

    def _changed(self, read_at: float | None) -> Iterator[RemoteTask]:
        tasks, added, self.just_added = self.project.tasks, self.just_added, {}
        if read_at is None:
            yield from tasks.changed(None)
        elif added:
            # A person may be using an account that the operator supplied, so its labels are read in full.
            yield from tasks.changed_after_bulk(
                read_at - OVERLAP_SECONDS, added, lambda user: self.accounts.email(user).endswith(OWN_DOMAIN)
            )
        elif self._in_overlap < IDS_A_REQUEST:
            yield from tasks.changed(read_at - OVERLAP_SECONDS)
        else:
            # A bulk write has just been read back, and its stamps are enough to tell what was missed.
            stamps = tasks.stamps(read_at - OVERLAP_SECONDS, until=read_at)
            yield from tasks.by_id([stamp.id for stamp in stamps if self._differs(stamp)])
            yield from tasks.changed(read_at)

    def _all_stamps(self) -> Collection[Stamp]:
        """Listing is slow, and most tasks are alike. Unless some came or went unseen, only the others are listed."""
        tasks, rows = self.project.tasks, self.mirror.listed()
        if tasks.count() == len(rows):
            usual = tasks.usual_openness([row.id for row in rows if row.id])
            stamps = {row.id: Stamp(row.id, row.created_at, row.updated_at, *usual) for row in rows if row.id}
            stamps |= {stamp.id: stamp for stamp in tasks.stamps_unlike(usual)}
            if len(stamps) == len(rows):
                return stamps.values()
        return tasks.stamps(None)

    def _differs(self, stamp: Stamp) -> bool:
        row = self.mirror.with_id(stamp.id)
        return row is None or Stamp(stamp.id, row.created_at, row.updated_at, row.overlap, row.is_labeled) != stamp

    def _forget_all_but(self, ids: set[int]) -> None:
        for id in (self.mirror.task_with_id.keys() | self.mirror.copy_with_id.keys()) - ids:
            self.mirror.forget(id)
