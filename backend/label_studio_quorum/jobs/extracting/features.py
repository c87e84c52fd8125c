"""A project's features: taken from the cache, or computed in the background, once for each clip, text or image."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import ExtractorUnavailable, MediaUnavailable
from label_studio_quorum.features.readers import Readers, choose_readers
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.extracting.clips import Work, work_for
from label_studio_quorum.jobs.extracting.feature_table import FeatureTable, Slot
from label_studio_quorum.jobs.extracting.outcomes import Outcome, attempt_clip
from label_studio_quorum.jobs.repeating import RETRY_SECONDS
from label_studio_quorum.label_studio.inputs import inputs_of
from label_studio_quorum.saved_model import Maker
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store, reason_of
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import ProjectRow, TaskRow

log = logging.getLogger(__name__)

# Waits before another try, doubled at each failure. Even a 404 can pass, when an admin adds the missing storage.
PASSING_FAULT_SECONDS = 10.0
LASTING_FAULT_SECONDS = 300.0
LONGEST_RETRY_SECONDS = 6 * 3600.0


def readers_of(label_config: str, settings: Settings) -> Readers | None:
    """None if the settings ask for no model. Even a config that shows nothing readable may have vectors beside it."""
    return choose_readers(inputs_of(label_config), settings)


def maker_for(label_config: str, settings: Settings) -> Maker | None:
    return Maker.of(readers_of(label_config, settings))


def stored_features(store: Store, connection: Connection, project: ProjectRow) -> Features | None:
    """Those that are in the cache, for a reader that has no mirror."""
    if (readers := readers_of(project.label_config, Settings(**project.settings))) is None:
        return None
    query = select(TaskRow.deleted, TaskRow.data).filter_by(project=project.key).order_by(TaskRow.number)
    table = FeatureTable(store, readers)
    table.refresh(lambda: ({} if task.deleted else task.data for task in connection.execute(query)))
    return table.features()


@dataclass
class Clip:
    work: Work
    reason: str = ""
    wait: float = 0.0
    retry_at: float = 0.0

    @property
    def slot(self) -> Slot:
        return self.work["version"], self.work["key"]


class FeatureJob:
    """Fills a `FeatureTable`. Only `_work` runs in the background; it calls `on_done` when it runs out of clips."""

    def __init__(self, context: Context, mirror: Mirror, readers: Readers, on_done: Callable[[], None]) -> None:
        self._context = context
        self._mirror = mirror
        self._on_done = on_done
        self._table = FeatureTable(context.store, readers)
        self._revision = -1
        self._clips: dict[Slot, Clip] = {}
        self._waiting: deque[Clip] = deque()
        self._given: dict[Slot, Clip] = {}
        self._finished: deque[tuple[Slot, FeatureArray]] = deque()
        self._working = False
        self._down: dict[str, tuple[str, float]] = {}
        """By version: why an extractor cannot run, and when to try it again."""

    @property
    def busy(self) -> bool:
        return self._working or bool(self._finished)

    @property
    def reads(self) -> bool:
        """Whether the tasks have any data that a model knows."""
        return self._table.reads

    @property
    def unavailable(self) -> str | None:
        """Why an extractor cannot run."""
        return next((reason for reason, _ in list(self._down.values())), None)

    def collect(self) -> Features | None:
        """Take in what has been computed, and set the rest going."""
        if self._revision != self._mirror.task_revision:
            self._table.refresh(lambda: ({} if task.deleted else task.data for task in self._mirror.tasks))
            self._revision = self._mirror.task_revision
            self._list_clips()
        while self._finished:
            slot, vector = self._finished.popleft()
            self._table.fill(slot, vector)
            self._clips.pop(slot, None)
        if not self.busy:
            self._waiting.clear()
            self._waiting.extend(filter(self._due, self._clips.values()))
            if self._waiting:
                self._working = True
                threading.Thread(target=self._work, name="features", daemon=True).start()
        untried = {slot for slot, clip in self._clips.items() if not clip.reason and slot[0] not in self._down}
        return self._table.features(untried)

    def failures(self) -> dict[int, str]:
        """Why files could not be read, by task id."""
        reasons = self._table.problems()
        for slot, _, numbers in self._table.missing():
            if reason := self._clips[slot].reason:
                reasons |= dict.fromkeys(numbers, reason)
        return {self._mirror.tasks[number].id: reason for number, reason in reasons.items()}

    def stop(self) -> None:
        self._waiting.clear()

    def _list_clips(self) -> None:
        tasks = self._mirror.tasks
        # Answered tasks teach the model. Shuffling the rest lets a part of them stand for the whole.
        turn = random.Random(0).sample(range(len(tasks)), len(tasks))
        missing = [(slot, reader, tasks[numbers[0]]) for slot, reader, numbers in self._table.missing()]
        missing.sort(key=lambda one: (not one[2].authors, turn[one[2].number]))
        self._clips = {
            slot: self._clips.get(slot) or Clip(work_for(reader, slot[1], task.id, task.data))
            for slot, reader, task in missing
        }

    def _due(self, clip: Clip) -> bool:
        return time.monotonic() >= max(clip.retry_at, self._down.get(clip.work["version"], ("", 0.0))[1])

    def _work(self) -> None:
        try:
            for work, outcome in self._outcomes():
                self._note(self._given.pop((work["version"], work["key"])), outcome)
        except Exception as error:
            log.warning("Features wait, and are tried again: %s", reason_of(error))
            time.sleep(RETRY_SECONDS)
        finally:
            self._working = False
            self._on_done()

    def _outcomes(self) -> Iterator[tuple[Work, Outcome]]:
        context = self._context
        if context.broker is None:
            return ((work, attempt_clip(context, work)) for work in self._due_work())
        # Importing RQ would slow down every start that does not use it.
        from label_studio_quorum.jobs.extracting.feature_queue import FeatureQueue

        return FeatureQueue(context, context.broker).outcomes(self._due_work())

    def _due_work(self) -> Iterator[Work]:
        while self._waiting:
            if self._due(clip := self._waiting.popleft()):
                self._given[clip.slot] = clip
                yield clip.work

    def _note(self, clip: Clip, outcome: Outcome) -> None:
        if isinstance(outcome, ExtractorUnavailable):
            self._down[clip.work["version"]] = str(outcome), time.monotonic() + LASTING_FAULT_SECONDS
            return
        self._down.pop(clip.work["version"], None)
        if isinstance(outcome, QuorumError):
            first = PASSING_FAULT_SECONDS if isinstance(outcome, MediaUnavailable) else LASTING_FAULT_SECONDS
            clip.wait = min(max(first, 2 * clip.wait), LONGEST_RETRY_SECONDS)
            clip.retry_at, clip.reason = time.monotonic() + clip.wait, str(outcome)
        else:
            self._finished.append((clip.slot, outcome))
