"""Deleting Quorum's old prediction versions, but none that a form on someone's screen may have started from.

Such a form sends its prediction's id with the answer, and Label Studio refuses the answer if that prediction is gone.
The label stream starts from a prediction only with `show_predictions`. The Data Manager does so whenever it can.
"""

import logging
import threading
from collections.abc import Callable, Collection, Iterable
from statistics import median

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.label_studio.project import Project, last_requests
from label_studio_quorum.label_studio.versions import Role, in_use_at, role_of, start_of
from label_studio_quorum.store.mirror import Mirror

log = logging.getLogger(__name__)

# Label Studio holds a task for its annotator this long.
LOCK_SECONDS = 24 * 3600
# The next task is served within this time of a submit.
SERVING_SECONDS = 10
# A version stays this long after it is replaced, or three times as long as an answer takes, for whoever has just
# opened a task in the Data Manager.
GRACE_SECONDS = 30
# While people work, the newest versions stay too: a few, or many once forms are seen to start from predictions.
FEWEST_KEPT = 3
MOST_KEPT = 30
_KEPT_ROLES: tuple[Role, ...] = ("order", "prefill", "model")


def unneeded(
    versions: Collection[str], now: float, grace: float, servings: Collection[float], newest: int
) -> list[str]:
    """The versions that can go, oldest first. `servings` are moments at which someone was given a task."""
    ours = sorted(filter(role_of, versions), key=start_of)
    kept = set().union(*(in_use_at(ours, role, [(now - grace, float("inf"))]) for role in _KEPT_ROLES))
    kept |= _on_screens(ours, now, servings)
    kept.update([version for version in ours if role_of(version) != "final"][::-1][:newest])
    return [version for version in ours if version not in kept]


def _on_screens(versions: Collection[str], now: float, servings: Iterable[float]) -> set[str]:
    """The versions that filled in a form which may still be open."""
    spans = [(at - SERVING_SECONDS, at + SERVING_SECONDS) for at in servings if now - at < LOCK_SECONDS]
    return in_use_at(versions, "prefill", spans)


class Pruner:
    """Deletes in the background: on SQLite the request is put off for as long as annotators keep writing."""

    def __init__(self, project: Project, idle_seconds: float, on_done: Callable[[], None]) -> None:
        self._project = project
        self._idle_seconds = idle_seconds
        self._on_done = on_done
        self.versions: set[str] = set()
        """All that have predictions, and are not being deleted."""
        self._going: Collection[str] = ()

    @property
    def busy(self) -> bool:
        return bool(self._going)

    def observe(self, versions: Iterable[str]) -> None:
        """Take in all that have predictions, as they were just read."""
        self.versions = set(versions).difference(self._going)

    def prune(self, in_force: str | None, decision: Decision, mirror: Mirror) -> None:
        if self.busy:
            return
        finished = not len(decision.plan.queue)
        grace = 0.0 if finished else max(min(GRACE_SECONDS, self._idle_seconds), 3 * median(mirror.lead_times or [0]))
        servings, newest = decision.snapshot.last_active.tolist(), 0
        if not finished and decision.now - max(servings, default=0) < self._idle_seconds:
            newest = MOST_KEPT if decision.now - mirror.prediction_used_at < self._idle_seconds else FEWEST_KEPT
        going = [one for one in unneeded(self.versions, decision.now, grace, servings, newest) if one != in_force]
        # No vote is acted on until bulk labels have been read back, and deleting meanwhile makes that far slower.
        going = [one for one in going if role_of(one) != "final" or start_of(one) < (mirror.project.read_at or 0)]
        if any(role_of(version) == "prefill" for version in going):
            # Whoever has only started the stream has no answer yet to tell the time by.
            needed = _on_screens(self.versions, decision.now, last_requests(self._project.client).values()) & set(going)
            going = [version for version in going if version not in needed]
            self.versions -= needed
        if going:
            self.versions -= set(going)
            self._going = going
            threading.Thread(target=self._delete, args=(going,), name="prune", daemon=True).start()

    def _delete(self, versions: list[str]) -> None:
        try:
            for version in versions:
                self._project.delete_version(version)
        except QuorumError as error:
            # The next look at the project finds what is left.
            log.info("Project %d: an old prediction version stays for now: %s", self._project.id, error)
        finally:
            self._going = ()
            self._on_done()
