"""Finding the projects to serve. A request can only suggest one: Label Studio itself must list this backend for it."""

import logging
import threading
import time

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.worker import Worker
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.project import Project, project_ids
from label_studio_quorum.store.tables import ProjectRow

log = logging.getLogger(__name__)

# Label Studio lists a backend only after its /setup has been answered, so a suggestion is followed up for a while.
PATIENCE_SECONDS = 15.0
# These two bound the work that forged requests can cause.
MAX_SUGGESTIONS = 100
PAUSE_SECONDS = 0.2
RETRY_SECONDS = 5.0


class Enrolment(threading.Thread):
    def __init__(self, context: Context) -> None:
        super().__init__(name="enrolment", daemon=True)
        self.workers: dict[int, Worker] = {}
        """By the project's key in the store. Replaced whole, so that any thread can read it."""
        self.fault: str | None = None
        """Why Label Studio could not be read at the last try."""
        self._shared = context
        self._suggestions: dict[int, float] = {}
        self._suggested = threading.Event()

    def resume(self) -> None:
        for project in self._shared.store.projects():
            if project.stage != "detached":
                self._start_worker(project)

    def workers_for(self, id: int) -> list[Worker]:
        """Several only if the store has been used with several Label Studios, where ids repeat."""
        return [worker for worker in self.workers.values() if worker.project.id == id and worker.is_alive()]

    def suggest(self, id: int) -> None:
        if len(self._suggestions) < MAX_SUGGESTIONS:
            self._suggestions[id] = time.monotonic() + PATIENCE_SECONDS
        self._suggested.set()

    def run(self) -> None:
        while True:
            try:
                self._look_for_projects()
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
        if any(worker.serving for worker in self.workers_for(id)):
            return False
        client, store = self._shared.client, self._shared.store
        project = Project(client, id)
        try:
            models = project.models()
            if not models.backends_of(store.installation):
                if ask_again:
                    # The URL may be this server's, under the name that it had before. /setup will then suggest it.
                    project.ask_backends_again(backend for backend in models.backends if backend.installation)
                return False
            row = store.enrol(id, project.details().created_at, client.now())
        except LabelStudioError as error:
            if error.status not in (403, 404):
                raise
            return True
        if not (row.key in self.workers and self.workers[row.key].is_alive()):
            log.info("Project %d is connected", id)
            self._start_worker(row)
        return True

    def _start_worker(self, project: ProjectRow) -> None:
        worker = Worker(self._shared, project)
        worker.start()
        self.workers = {**self.workers, project.key: worker}
