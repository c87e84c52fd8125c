"""The workers, as a server sees them. No request waits for Redis or PostgreSQL: two threads talk to those."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from label_studio_quorum.jobs.repeating import keep_doing
from label_studio_quorum.jobs.reporting.predictions import Asked, fingerprint
from label_studio_quorum.jobs.running.crew import REVIEW_SECONDS
from label_studio_quorum.store.database import Enrolled, Store
from label_studio_quorum.store.published import Prediction, Published, newest_published

if TYPE_CHECKING:
    from label_studio_quorum.jobs.running.broker import Broker


class RemoteCrew:
    def __init__(self, store: Store, broker: "Broker") -> None:
        self._store = store
        self._broker = broker
        self._projects: list[Enrolled] = []
        self._published: dict[int, Published] = {}
        self._review_now = threading.Event()
        self._bell = threading.Condition()
        self._unsent: set[tuple[int, bool, float]] = set()

    def start(self) -> None:
        self._read()
        keep_doing("Reading what the workers publish", self._review)
        keep_doing("Waking the workers", self._send)

    def refresh(self) -> None:
        self._review_now.set()

    def projects(self) -> list[Enrolled]:
        return self._projects

    def wake(self, key: int, project_changed: bool, after: float) -> None:
        with self._bell:
            self._unsent.add((key, project_changed, after))
            self._bell.notify()

    def learned_at(self, id: int) -> float:
        return published.learned_at if (published := self._of(id)) else 0.0

    def predictions(self, id: int, asked: Sequence[Asked]) -> list[Prediction | None]:
        if (published := self._of(id)) is None:
            return [None] * len(asked)
        return [published.find(task, fingerprint(published.label_config, data)) for task, data in asked]

    def _of(self, id: int) -> Published | None:
        # Ids repeat if the store has been used with several Label Studios. A project that is not served has no config.
        found = (self._published.get(project.key) for project in self._projects if project.id == id)
        return next((published for published in found if published and published.label_config), None)

    def _review(self) -> None:
        self._review_now.wait(REVIEW_SECONDS)
        self._review_now.clear()
        self._read()

    def _read(self) -> None:
        self._projects = self._store.enrolled()
        self._published = newest_published(self._store, {project.key for project in self._projects}, self._published)

    def _send(self) -> None:
        with self._bell:
            self._bell.wait_for(lambda: self._unsent)
            wake = self._unsent.pop()
        # One that fails is dropped: a worker looks at all its projects when Redis is back, and polls meanwhile.
        self._broker.wake(*wake)
