"""The projects that this process syncs: all of them in a lone server, and a fair share in each `quorum worker`."""

import logging
import threading
from collections.abc import Callable, Sequence

from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.repeating import keep_doing
from label_studio_quorum.jobs.reporting.predictions import Asked, predictions_from
from label_studio_quorum.jobs.running.worker import Worker
from label_studio_quorum.jobs.sync import Sync
from label_studio_quorum.store.database import Enrolled
from label_studio_quorum.store.published import Prediction

log = logging.getLogger(__name__)

REVIEW_SECONDS = 1.0


class Crew:
    """A project stays with its process, since its mirror and model are in memory there.

    `share` says how many to have, given how many there are and how many it has.
    """

    def __init__(self, context: Context, share: Callable[[int, int], int] = lambda projects, held: projects) -> None:
        self._context = context
        self._share = share
        self._workers: dict[int, Worker] = {}
        """By the project's key in the store. Replaced whole, so that any thread can read it."""
        self._review_now = threading.Event()

    def start(self) -> None:
        keep_doing("Claiming projects", self._review)

    def refresh(self) -> None:
        self._review_now.set()

    def projects(self) -> list[Enrolled]:
        return [worker.project for worker in self._workers.values()]

    def wake(self, key: int, project_changed: bool, after: float) -> None:
        if worker := self._workers.get(key):
            worker.wake(project_changed, after)

    def learned_at(self, id: int) -> float:
        return sync.learned_at if (sync := self._sync(id)) else 0.0

    def predictions(self, id: int, asked: Sequence[Asked]) -> list[Prediction | None]:
        return predictions_from(sync, asked) if (sync := self._sync(id)) else [None] * len(asked)

    def _sync(self, id: int) -> Sync | None:
        # Ids repeat if the store has been used with several Label Studios.
        return next((one.sync for one in self._workers.values() if one.project.id == id and one.serving), None)

    def _review(self) -> None:
        self._review_now.clear()
        self._let_go({key for key, worker in self._workers.items() if not (worker.is_alive() and worker.claim.held)})
        store = self._context.store
        projects = store.enrolled()
        keys = {project.key for project in projects}
        share = self._share(len(projects), len(self._workers.keys() & keys))
        # Over its share, it gives up the newest. Such a move costs one reading of the project from the store.
        self._let_go({*(self._workers.keys() - keys), *sorted(self._workers.keys() & keys)[share:]})
        for project in projects:
            if len(self._workers) < share and project.key not in self._workers and (claim := store.claim(project.key)):
                log.info("Project %d is synced here", project.id)
                worker = Worker(self._context, project, claim)
                worker.start()
                self._workers = {**self._workers, project.key: worker}
        self._review_now.wait(REVIEW_SECONDS)

    def _let_go(self, keys: set[int]) -> None:
        for key in keys:
            log.info("Project %d is no longer synced here", self._workers[key].project.id)
            self._workers[key].stop()
        self._workers = {key: worker for key, worker in self._workers.items() if key not in keys}
