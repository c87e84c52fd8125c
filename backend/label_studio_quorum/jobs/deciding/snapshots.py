"""From the mirror's rows to the core's arrays, for one question."""

import zlib
from dataclasses import replace

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Snapshot, Source, Tasks, Votes
from label_studio_quorum.jobs.deciding.ballots import Ballots
from label_studio_quorum.jobs.deciding.coding import Coding, coding_for
from label_studio_quorum.jobs.deciding.usage import Usage
from label_studio_quorum.label_studio.questions import Question
from label_studio_quorum.label_studio.ticks import Ticks
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import TaskRow

_SOURCES = {source.name.lower(): source for source in Source}


class Snapshots:
    """For one set of settings. Arrays are rebuilt only as far as their rows have changed."""

    coding: Coding
    usage: Usage
    answer: IntArray
    """Of each vote in the last snapshot, as a number of `keys`."""
    _tasks: Tasks
    _shown: IntArray
    _votes: Votes | None
    _asked: BoolArray
    _label: IntArray

    def __init__(self, mirror: Mirror, question: Question, settings: Settings) -> None:
        self._mirror = mirror
        self._question = question
        self._settings = settings
        self._ballots = Ballots(question, settings)
        self.keys = self._ballots.keys
        self._read_tasks()
        self._read_votes(None)

    def refresh(self) -> None:
        mirror, edited = self._mirror, self._task_revision != self._mirror.task_revision
        if edited:
            self._read_tasks()
        if edited and self._question.varies:
            self._read_votes(None)
        elif self._vote_revision != len(mirror.voted):
            self._read_votes(set(mirror.voted[self._vote_revision :]))

    def take(self, features: Features | None, can_check: bool, hidden: BoolArray) -> Snapshot:
        """As of the last `refresh`. The core sees the `hidden` tasks, which do not ask the question, as deleted."""
        mirror, unasked = self._mirror, self._tasks.deleted | hidden
        unasked[self._unasked] = True
        asked = ~unasked[self._standing["task"]]
        if self._votes is None or not np.array_equal(self._asked, asked):
            self._asked = asked
            columns = {
                name: self._standing[name][asked]
                for name in ("task", "annotator", "time", "purpose", "expert", "prefilled")
            }
            self._votes, self.answer = Votes(label=self._label[asked], **columns), self._standing["answer"][asked]
        return Snapshot(
            labels=self.coding.names,
            tasks=replace(self._tasks, deleted=unasked, label=self.coding.labels(self._shown)),
            votes=self._votes,
            last_active=self._last_active,
            declined=self._declined,
            features=features,
            # Connecting adds nothing to a project until someone has worked on it.
            can_check=can_check and self.worked_since_connecting,
            answered_checks=frozenset(
                check.number for check in mirror.checks.values() if check.over and check.number is not None
            ),
            started=mirror.project.started,
            numeric=self._question.numeric,
            seed=zlib.crc32(mirror.project.created_at.encode()),
        )

    def remember(self, source: IntArray, answer: IntArray) -> None:
        """The last decision, which the next snapshot starts from."""
        self._tasks, self._shown = replace(self._tasks, source=source), answer

    @property
    def worked_since_connecting(self) -> bool:
        return bool((self._last_active >= self._mirror.project.started).any())

    @property
    def present(self) -> BoolArray:
        return ~self._tasks.deleted

    @property
    def remembered(self) -> tuple[IntArray, IntArray]:
        return self._tasks.source, self._shown

    def _read_tasks(self) -> None:
        rows = self._mirror.tasks
        self._task_revision = self._mirror.task_revision
        decided = np.array([self._decided(row, row.answers) for row in rows], dtype=np.int64).reshape(-1, 2)
        self._shown = decided[:, 1]
        self._tasks = Tasks(
            deleted=np.array([row.deleted for row in rows], dtype=bool),
            finished_before=np.array([row.finished_before for row in rows], dtype=bool),
            exhausted=np.zeros(len(rows), dtype=bool),
            source=decided[:, 0],
            label=self._shown,
        )
        self._labelled_earlier = [row for row in rows if row.finished_before and row.finals]
        self.longest = 0
        """The most choices that a task has, where they come from its data."""
        if isinstance(self._question, Ticks) and self._question.varies:
            self.longest = max((len(self._question.offered(row.data)) for row in rows), default=0)

    def earlier_labels(self) -> IntArray:
        """Rows of a task, a source and an answer: the final labels that an earlier connection left."""
        rows = [
            (row.number, *self._decided(row, self._with_blank(row.finals[0]["answers"])))
            for row in self._labelled_earlier
            if row.finals and not row.reopened
        ]
        return np.array(rows, dtype=np.int64).reshape(-1, 3)

    def _with_blank(self, answers: dict[str, list[str]]) -> dict[str, list[str]]:
        """A final label leaves its blanks out."""
        blank = self._question.label_for([]) if self._question.optional else None
        return answers if blank is None else {self._question.name: [next(iter(answers.values()))[0], blank], **answers}

    def _decided(self, task: TaskRow, answers: dict[str, list[str]]) -> tuple[int, int]:
        question = self._question
        if question.name not in answers:
            return Source.GUESS, NO_LABEL
        source, label = answers[question.name]
        key = None if label is None else question.key_for(question.value_for(label), task.data)
        return _SOURCES.get(source, Source.UNRESOLVED), self.keys.number(key)

    def _read_votes(self, tasks: set[int] | None) -> None:
        mirror, question = self._mirror, self._question
        self._vote_revision = len(mirror.voted)
        experts = {annotator.number for annotator in mirror.annotators if annotator.email in self._settings.experts}
        self._ballots.update(tasks, mirror.votes_on(tasks), experts, lambda task: mirror.tasks[task].data)
        rows = self._ballots.rows
        self._last_active = np.full(len(mirror.annotators), -np.inf)
        np.maximum.at(self._last_active, rows["annotator"], rows["time"])
        stands, declined = rows["stands"], rows["declined"]
        # A task that was closed before the question was added is not opened again for it.
        self._unasked = np.array(mirror.questions[question.name].closed_before, dtype=np.int64)
        self._unasked = self._unasked[~np.isin(self._unasked, rows["task"][stands])]
        blank = stands & (rows["answer"] == self.keys.number(question.key_for([], {}) if question.optional else None))
        self.usage = Usage(question, rows[stands], ~blank[stands])
        if question.numeric and blank.any():
            # A blank has no place on a scale, so a task that most leave blank, or an expert does, does not ask it.
            say = np.where(blank, 1, -1) * np.where(rows["expert"], len(rows), 1)
            lead = np.bincount(rows["task"][stands], say[stands])
            self._unasked = np.append(self._unasked, np.flatnonzero(lead > 0))
            stands, declined = stands & ~blank, declined | blank
        self._standing = rows[stands]
        self._declined = np.column_stack([rows["task"][declined], rows["annotator"][declined]])
        task, answer = self._standing["task"], self._standing["answer"]
        self.coding = coding_for(question, self.keys, answer, self._settings.decoy_labels, self.longest)
        self._label = self.coding.of_votes(task, answer, self.keys)
        self._votes = None
