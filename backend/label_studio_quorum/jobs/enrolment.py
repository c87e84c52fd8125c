"""Finding the projects to serve. A request can only suggest one: Label Studio itself must list this backend for it."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.project import Backend, Project, project_ids
from label_studio_quorum.store.database import reason_of
from label_studio_quorum.store.locks import LockLost

log = logging.getLogger(__name__)

# Label Studio lists a backend only after its /setup has been answered, so a suggestion is followed up for a while.
PATIENCE_SECONDS = 15.0
# These two bound the work that forged requests can cause.
MAX_SUGGESTIONS = 100
PAUSE_SECONDS = 0.2
RETRY_SECONDS = 5.0
# One project is looked at at a time, unless it takes longer than this.
VISIT_SECONDS = 1.0
# Label Studio gives a backend one second to answer, which a server that has just started may miss.
ASKS = 5
ASK_AGAIN_SECONDS = 60.0


class Enrolment(threading.Thread):
    """Each project is looked at on a thread of its own, so that one whose requests fail or hang holds up no other."""

    def __init__(self, context: Context, on_enrolled: Callable[[], None]) -> None:
        super().__init__(name="enrolment", daemon=True)
        self.fault: str | None = None
        """Why Label Studio could not be read at the last try."""
        self._shared = context
        self._on_enrolled = on_enrolled
        self._suggestions: dict[int, float] = {}
        self._overflowed = False
        self._listed = 0
        """How many were suggested after the last overflow. They have room of their own, or would cause the next."""
        self._unseen: dict[int, float] = {}
        """From when on each may be looked at."""
        self._asks = Counter[int]()
        self._visiting: set[int] = set()
        self._suggested = threading.Event()

    def suggest(self, id: int) -> None:
        if len(self._suggestions) < MAX_SUGGESTIONS + self._listed:
            self._suggestions[id] = time.monotonic() + PATIENCE_SECONDS
        else:
            self._overflowed = True
        self._suggested.set()

    def run(self) -> None:
        # All are looked at once, for those that were connected just before a crash or whose rows were lost.
        while (ids := self._project_ids()) is None:
            time.sleep(RETRY_SECONDS)
        self._unseen = dict.fromkeys(sorted(ids, reverse=True), 0.0)
        while True:
            self._suggested.clear()
            if self._overflowed:
                self._suggest_all()
            for id in self._suggestions.copy():
                self._visit(id)
                time.sleep(PAUSE_SECONDS)
            due = {
                id: at for id, at in self._unseen.copy().items() if at <= time.monotonic() and id not in self._visiting
            }
            if due:
                self._visit(min(due, key=due.__getitem__))
            elif not self._suggestions:
                self._suggested.wait(RETRY_SECONDS if self._unseen or self._overflowed else None)

    def _suggest_all(self) -> None:
        """A suggestion that was dropped may have been a real one."""
        self._overflowed = False
        if (ids := self._project_ids()) is None:
            self._overflowed = True
            return
        self._listed = len(ids)
        self._suggestions.update(dict.fromkeys(sorted(ids, reverse=True), time.monotonic() + PATIENCE_SECONDS))

    def _project_ids(self) -> list[int] | None:
        try:
            ids, self.fault = project_ids(self._shared.client), None
            return ids
        except QuorumError as error:
            if str(error) != self.fault:
                log.warning("%s", error)
            self.fault = str(error)
        except Exception:
            log.exception("Looking for projects failed")
        return None

    def _visit(self, id: int) -> None:
        while len(self._visiting) >= MAX_SUGGESTIONS:
            time.sleep(PAUSE_SECONDS)
        if id not in self._visiting:
            self._visiting.add(id)
            visit = threading.Thread(target=self._attend, args=(id,), name=f"enrolment-{id}", daemon=True)
            visit.start()
            visit.join(VISIT_SECONDS)

    def _attend(self, id: int) -> None:
        try:
            if self._follow_up(id) or time.monotonic() > self._suggestions.get(id, math.inf):
                self._suggestions.pop(id, None)
            self.fault, failed = None, False
        except (OperationalError, LockLost) as error:
            log.warning("Looking for projects waits for the database: %s", reason_of(error))
            failed = True
        except QuorumError as error:
            # Only a fault of the whole of Label Studio is a reason to refuse other projects.
            if self._project_ids() is not None:
                log.warning("Project %d cannot be read for now: %s", id, error)
            failed = True
        except Exception:
            log.exception("Looking at project %d failed", id)
            failed = True
        if failed:
            time.sleep(RETRY_SECONDS)
            if id in self._unseen:
                self._unseen[id] = time.monotonic()
        self._visiting.discard(id)

    def _ask(self, project: Project, backends: list[Backend]) -> None:
        answered = project.ask_backends_again(backends)
        self._asks[project.id] += 1
        if answered or self._asks[project.id] == ASKS:
            del self._unseen[project.id]
        else:
            self._unseen[project.id] = time.monotonic() + ASK_AGAIN_SECONDS

    def _follow_up(self, id: int) -> bool:
        """Tells whether the matter is settled."""
        client, store = self._shared.client, self._shared.store
        project = Project(client, id)
        try:
            models = project.models()
            if not models.backends_of(store.installation):
                # The URL may be this server's, under the name that it had before. /setup will then suggest it.
                if self._unseen.get(id, math.inf) <= time.monotonic():
                    self._ask(project, models.quorums)
                return False
            before = store.enrolled()
            row = store.enrol(id, project.details().created_at, client.now())
        except LabelStudioError as error:
            if error.status not in (403, 404):
                raise
            self._unseen.pop(id, None)
            return True
        self._unseen.pop(id, None)
        if row.stage in ("detaching", "detached"):
            return False
        if all(known.key != row.key for known in before):
            log.info("Project %d is connected", id)
            self._on_enrolled()
        return True
