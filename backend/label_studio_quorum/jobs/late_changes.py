"""Catching changes that Label Studio committed long after it stamped them, such as a large import."""

import logging
import threading
from collections.abc import Callable

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.reading import Reader
from label_studio_quorum.label_studio.tasks import Stamp

log = logging.getLogger(__name__)

LATE_COMMIT_SECONDS = 120


class LateChanges:
    """Lists them in the background, since after a bulk write that takes a request for every thousand tasks."""

    def __init__(self, reader: Reader, on_done: Callable[[], None]) -> None:
        self._reader = reader
        self._on_done = on_done
        self._since = reader.mirror.project.read_at or reader.project.client.now()
        self._found: list[Stamp] = []
        self.busy = False

    def look(self) -> None:
        if not self.busy:
            self.busy = True
            threading.Thread(target=self._list, name="late-changes", daemon=True).start()

    def collect(self) -> None:
        """A stamp that has since gone out of date only costs a second read of its task."""
        if not self.busy and self._found:
            self._reader.compare(self._found)
            self._found = []

    def _list(self) -> None:
        began = self._reader.project.client.now()
        try:
            self._found += self._reader.project.tasks.stamps(self._since - LATE_COMMIT_SECONDS)
            self._since = began
        except QuorumError as error:
            log.info("Project %d: the look for late changes is put off: %s", self._reader.project.id, error)
        finally:
            self.busy = False
            if self._found:
                self._on_done()
