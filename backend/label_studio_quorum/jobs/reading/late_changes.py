"""Catching changes that Label Studio committed long after it stamped them, such as a large import."""

import logging
import threading
from collections.abc import Callable

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.label_studio.tasks import PAGE_SIZE, Stamp, as_stamped
from label_studio_quorum.store.tables import CheckRow, TaskRow

log = logging.getLogger(__name__)

LATE_COMMIT_SECONDS = 120


class LateChanges:
    """Lists them in the background, so that no vote waits for it."""

    def __init__(self, reader: Reader, on_done: Callable[[], None]) -> None:
        self._reader = reader
        self._on_done = on_done
        self._since = reader.mirror.project.read_at or reader.project.client.now()
        self._found: list[Stamp] = []
        self.busy = False

    def look(self) -> None:
        if not self.busy:
            self.busy = True
            since = self._since - LATE_COMMIT_SECONDS
            stamp, mirror = as_stamped(since), self._reader.mirror
            rows: list[TaskRow | CheckRow] = [*mirror.task_with_id.values(), *mirror.copy_with_id.values()]
            known = sum(row.updated_at > stamp for row in rows)
            threading.Thread(target=self._list, args=(since, known), name="late-changes", daemon=True).start()

    def collect(self) -> None:
        """A stamp that has since gone out of date only costs a second read of its task."""
        if not self.busy and self._found:
            self._reader.compare(self._found)
            self._found = []

    def _list(self, since: float, known: int) -> None:
        tasks, began = self._reader.project.tasks, self._reader.project.client.now()
        try:
            # After a bulk write, a count that is as expected spares a request for every thousand tasks.
            if known <= PAGE_SIZE or known != tasks.count(since):
                self._found += tasks.stamps(since)
            self._since = began
        except QuorumError as error:
            log.info("Project %d: the look for late changes is put off: %s", self._reader.project.id, error)
        finally:
            self.busy = False
            if self._found:
                self._on_done()
