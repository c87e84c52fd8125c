"""Finding the projects to serve. A request can only suggest one: Label Studio itself must list this backend for it."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.project import Project, project_ids
from label_studio_quorum.store.database import reason_of
from label_studio_quorum.store.locks import LockLost

log = logging.getLogger(__name__)

# Label Studio lists a backend only after its /setup has been answered, so a suggestion is followed up for a while.
PATIENCE_SECONDS = 15.0
# These two bound the work that forged requests can cause.
MAX_SUGGESTIONS = 100
PAUSE_SECONDS = 0.2
RETRY_SECONDS = 5.0


class Enrolment(threading.Thread):
    def __init__(self, context: Context, on_enrolled: Callable[[], None]) -> None:
        super().__init__(name="enrolment", daemon=True)
        self.fault: str | None = None
        """Why Label Studio could not be read at the last try."""
        self._shared = context
        self._on_enrolled = on_enrolled
        self._suggestions: dict[int, float] = {}
        self._suggested = threading.Event()

    def suggest(self, id: int) -> None:
        if len(self._suggestions) < MAX_SUGGESTIONS:
            self._suggestions[id] = time.monotonic() + PATIENCE_SECONDS
        self._suggested.set()

    def run(self) -> None:
        while True:
            try:
                self._look_for_projects()
            except (OperationalError, LockLost) as error:
                log.warning("Looking for projects waits for the database: %s", reason_of(error))
            except QuorumError as error:
                if str(error) != self.fault:
                    log.warning("%s", error)
                self.fault = str(error)
            except Exception:
                log.exception("Looking for projects failed")
            time.sleep(RETRY_SECONDS)

    def _look_for_projects(self) -> None:
        # All are looked at once, for those that were connected just before a crash or whose rows were lost.
        unseen = project_ids(self._shared.client)
        self.fault = None
        while True:
            self._suggested.clear()
            for id, deadline in self._suggestions.copy().items():
                if self._follow_up(id) or time.monotonic() > deadline:
                    del self._suggestions[id]
                time.sleep(PAUSE_SECONDS)
            if unseen:
                self._follow_up(unseen.pop(0), ask_again=True)
            elif not self._suggestions:
                self._suggested.wait()

    def _follow_up(self, id: int, ask_again: bool = False) -> bool:
        """Tells whether the matter is settled."""
        client, store = self._shared.client, self._shared.store
        project = Project(client, id)
        try:
            models = project.models()
            if not models.backends_of(store.installation):
                if ask_again:
                    # The URL may be this server's, under the name that it had before. /setup will then suggest it.
                    project.ask_backends_again(backend for backend in models.backends if backend.installation)
                return False
            before = store.enrolled()
            row = store.enrol(id, project.details().created_at, client.now())
        except LabelStudioError as error:
            if error.status not in (403, 404):
                raise
            return True
        if row.stage in ("detaching", "detached"):
            return False
        if all(known.key != row.key for known in before):
            log.info("Project %d is connected", id)
            self._on_enrolled()
        return True
