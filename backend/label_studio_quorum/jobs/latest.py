"""Background work of which only the latest request matters."""

import logging
import threading
import time
from collections.abc import Callable

from label_studio_quorum.store.database import is_foreseen, reason_of

log = logging.getLogger(__name__)

SHORTEST_REST_SECONDS = 2.0
REST_FOR_A_SECOND = 9.0
"""So the work takes at most a tenth of one core, however large the project."""


class Latest:
    """Runs one piece of work at a time, with a rest after each. There is no thread while there is no work."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._waiting: Callable[[], None] | None = None
        self._running = False
        self.failed = False
        """Whether the last piece raised. The log has the cause."""

    def submit(self, work: Callable[[], None]) -> None:
        """Takes the place of any work that has not begun."""
        with self._lock:
            self._waiting = work
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def _run(self) -> None:
        while work := self._next():
            began = time.thread_time()
            try:
                work()
                self.failed = False
            except Exception as error:
                log.error("The %s job failed: %s", self._name, reason_of(error), exc_info=not is_foreseen(error))
                self.failed = True
            time.sleep(max(SHORTEST_REST_SECONDS, REST_FOR_A_SECOND * (time.thread_time() - began)))

    def _next(self) -> Callable[[], None] | None:
        with self._lock:
            work, self._waiting = self._waiting, None
            self._running = work is not None
            return work
