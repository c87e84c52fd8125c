"""Catching changes that Label Studio committed long after it stamped them, such as a large import."""

import logging
import threading
from collections.abc import Callable

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.label_studio.tasks import PAGE_SIZE, Stamp, as_stamped

log = logging.getLogger(__name__)

LATE_COMMIT_SECONDS = 120


def late_listing(reader: Reader, read_at: float) -> Callable[[], list[Stamp]]:
    """A call, for any thread, that lists the tasks of which a read at that time may have missed a change."""
    tasks, since = reader.project.tasks, read_at - LATE_COMMIT_SECONDS
    stamp = as_stamped(since)
    known = sum(row.updated_at > stamp for row in reader.mirror.listed())
    # After a bulk write, a count that is as expected spares a request for every thousand tasks.
    return lambda: [] if known > PAGE_SIZE and known == tasks.count(since) else tasks.stamps(since)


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
            listing = late_listing(self._reader, self._since)
            threading.Thread(target=self._list, args=(listing,), name="late-changes", daemon=True).start()

    def collect(self) -> None:
        """A stamp that has since gone out of date only costs a second read of its task."""
        if not self.busy and self._found:
            self._reader.compare(self._found)
            self._found = []

    def _list(self, listing: Callable[[], list[Stamp]]) -> None:
        began = self._reader.project.client.now()
        try:
            self._found += listing()
            self._since = began
        except QuorumError as error:
            log.info("Project %d: the look for late changes is put off: %s", self._reader.project.id, error)
        finally:
            self.busy = False
            if self._found:
                self._on_done()
