"""A worker's place among the others. It gets work only while Label Studio answers it."""

import math
import threading
import time

from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.repeating import keep_doing
from label_studio_quorum.store.locks import Lock

ASK_SECONDS = 10.0
# Workers notice the start and the end of an outage at different moments, which must not move their projects about.
PATIENCE_SECONDS = 30.0


class Presence:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.able = threading.Event()
        """Set while Label Studio takes this worker's address and token."""
        self._counted = context.store.join_workers()
        self._counted_able: Lock | None = None
        self._keeps_until = 0.0

    def start(self) -> None:
        keep_doing("Reaching Label Studio", self._ask)
        # So that it is counted from its first look at the projects.
        self.able.wait(1)

    def share(self, projects: int, held: int) -> int:
        """How many of the projects it should have. It also renews the locks by which the workers are counted."""
        store, able = self._context.store, self.able.is_set()
        if not (self._counted and self._counted.held):
            self._counted = store.join_workers()
        if able and not (self._counted_able and self._counted_able.held):
            self._counted_able = store.join_workers(able=True)
        elif not able and self._counted_able:
            self._counted_able.release()
            self._counted_able = None
        workers = store.workers(able=True)
        if able or not workers:
            self._keeps_until = time.monotonic() + PATIENCE_SECONDS
        if able:
            return math.ceil(projects / max(1, workers))
        return held if not workers or time.monotonic() < self._keeps_until else 0

    def _ask(self) -> None:
        try:
            self._context.client.whoami()
        except Exception:
            self.able.clear()
            raise
        self.able.set()
        time.sleep(ASK_SECONDS)
