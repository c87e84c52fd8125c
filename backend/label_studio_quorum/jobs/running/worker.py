"""The thread that runs one project's syncs, on events and on a timer. A project that fails stalls only its own."""

import logging
import threading
import time

from label_studio_quorum.errors import UNEXPECTED_FAULT, QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.handover import hand_back
from label_studio_quorum.jobs.reporting.predictions import Publisher
from label_studio_quorum.jobs.sync import BackendRemoved, NotServed, Sync
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.store.database import Enrolled
from label_studio_quorum.store.locks import Lock

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 30.0
NOT_SERVED_SECONDS = 300.0


class Worker(threading.Thread):
    """It releases the project's `claim` when it ends, and ends if it loses that."""

    def __init__(self, context: Context, project: Enrolled, claim: Lock) -> None:
        super().__init__(name=f"project-{project.id}", daemon=True)
        self.project = project
        self.claim = claim
        self.sync: Sync | None = None
        self.serving = True
        """False while the project is gone, or is another Quorum's."""
        self._shared = context.under(claim)
        self._publisher = Publisher(self._shared.store, project.key) if context.broker else None
        self._stopped = False
        self._bell = threading.Condition()
        self._due = 0.0
        self._project_changed = False
        self._retry_seconds = 0.0
        self._backlog = 0

    def wake(self, project_changed: bool = False, after: float = 0.0) -> None:
        """Ask for a sync. However many ask while one runs, one more follows."""
        with self._bell:
            self._project_changed |= project_changed
            self._due = min(self._due, time.monotonic() + after)
            self._bell.notify()

    def stop(self) -> None:
        """A sync that has begun is finished first."""
        self._stopped = True
        self.wake()

    def run(self) -> None:
        try:
            while True:
                with self._bell:
                    while (wait := self._due - time.monotonic()) > 0:
                        self._bell.wait(wait)
                    project_changed, self._project_changed, self._due = self._project_changed, False, float("inf")
                if self._stopped or (pause := self._attempt(project_changed)) is None:
                    return
                self.wake(after=pause)
        finally:
            self.claim.release()
            if self._publisher:
                self._publisher.stop()
            self._drop_sync()

    def _attempt(self, project_changed: bool) -> float | None:
        """Returns the seconds until the next one, or None once the project is detached or may be another's."""
        try:
            with self._shared.store.writer_lock(self.project.id):
                # All of a process's locks are lost together, so the claim stands for the writer's lock from here on.
                self.claim.require()
                pause = self._sync(project_changed)
            if self._publisher:
                self._publisher.follow(self.sync if self.serving else None)
            return pause
        except Exception:
            if not self.claim.held:
                return None
            # What is in memory may be half changed, so start again from the store.
            log.exception("Project %d: the sync failed", self.project.id)
            self._drop_sync()
            self._shared.store.report_fault(self.project.key, UNEXPECTED_FAULT)
            time.sleep(self._back_off())
            return 0.0

    def _sync(self, project_changed: bool) -> float | None:
        # `quorum detach` may have changed any row. If it was killed halfway, the project's next worker finishes for it.
        if self.sync and self.sync.mirror.stored_stage() not in ("watching", "running"):
            return None
        self.sync = sync = self.sync or Sync(self._shared, self.project.key, self.wake)
        try:
            if sync.mirror.project.stage in ("watching", "running"):
                pause = sync.run(project_changed)
                self.serving, self._retry_seconds = True, 0.0
                return pause
        except BackendRemoved:
            log.info("Project %d: the backend was removed, so the project is handed back", self.project.id)
        except NotServed as error:
            self.serving = False
            sync.fail(str(error))
            return NOT_SERVED_SECONDS
        except QuorumError as error:
            if isinstance(error, LabelStudioError) and error.status == 401:
                self._shared.accounts.distrust_token()
            sync.fail(str(error))
            # A backlog takes many writes. If one in ten fails, so does every sync, however well it gets on.
            if len(sync.mirror.unchecked) < self._backlog:
                self._retry_seconds = 0.0
            self._backlog = len(sync.mirror.unchecked)
            return self._back_off()
        self._drop_sync()
        try:
            if (stage := sync.mirror.project.stage) != "detached":
                hand_back(self._shared, self.project.key, begun=stage == "detaching")
        except LabelStudioError as error:
            self._shared.store.report_fault(self.project.key, f"Handing the project back is tried again: {error}")
            return self._back_off()
        return None

    def _back_off(self) -> float:
        self._retry_seconds = min(max(FIRST_RETRY_SECONDS, 2 * self._retry_seconds), LONGEST_RETRY_SECONDS)
        return self._retry_seconds

    def _drop_sync(self) -> None:
        if self.sync:
            self.sync.close()
        self.sync = None
