"""The note from which Quorum carries on after losing its store: what a project's tasks and annotations do not tell."""

import base64
import logging
import zlib
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Self

from pydantic import BaseModel, FiniteFloat, NonNegativeInt, model_validator

from label_studio_quorum.core import audit
from label_studio_quorum.core.state import Batch, State
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.notes import read_note, write_note
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS, Backend, Details, Project
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import TaskRow

log = logging.getLogger(__name__)

# Any member can edit the note. Unpacked, it takes about 12 bytes a task.
MAX_BYTES = 64 * 2**20


class Note(BaseModel, frozen=True):
    """It holds no secret, and nothing about any person. Its lists go by task number, as far as they are needed."""

    installation: str
    url: str
    account: str | None
    started: FiniteFloat
    settings_before: dict[str, str | int | bool | None]
    id_steps: list[int]
    """Each task's id, less that of the one before, which packs to almost nothing."""
    newest: FiniteFloat
    """When the last of them was created. A later task with one of these ids is another."""
    overlaps_before: list[NonNegativeInt | None]
    finished_before: list[bool]
    audits: dict[str, State]
    """By question."""
    drawn: list[int]
    """The tasks that were sent for audit."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        tasks = len(self.id_steps)
        if len(self.overlaps_before) != tasks or len(self.finished_before) != tasks:
            raise ValueError("its lists differ in length")
        for batch in (batch for state in self.audits.values() for batch in state.batches):
            if len(_unpacked(batch.packed)) == MAX_BYTES or _reach(batch) > tasks:
                raise ValueError("an audit has tasks that it does not list")
        return self

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(self.model_dump_json().encode())).decode()

    def numbers(self, created: dict[int, str]) -> dict[int, int]:
        """The note's number for each of these tasks that it lists. `created` has their creation times, by id."""
        listed = {id: number for number, id in enumerate(accumulate(self.id_steps))}
        return {id: listed[id] for id, at in created.items() if id in listed and _seconds(at) <= self.newest}


def note_on(project: Project) -> Note | None:
    if (text := read_note(project)) is None:
        return None
    try:
        return Note.model_validate_json(_unpacked(base64.b64decode(text)))
    except (ValueError, IndexError, zlib.error):
        log.warning("Project %d: its recovery note is damaged, and is not used", project.id)
        return None


def note_in_force(project: Project, details: Details) -> Note | None:
    """A team that has taken its project back by hand has settings and finished tasks that are newer than the note."""
    settings = details.settings
    is_left = settings["maximum_annotations"] <= 1 and settings["sampling"] == QUEUE_SETTINGS["sampling"]
    return note_on(project) if is_left else None


def has_passed_on(project: Project, installation: str) -> bool:
    """Whether another Quorum has taken the project over from this one."""
    note = note_on(project)
    return bool(note and note.installation != installation and project.models().backends_of(note.installation))


def lay_out(reader: Reader, details: Details, backend: Backend) -> None:
    """Before a project is first read: number its tasks as they were, since an audit's draws depend on that."""
    if reader.mirror.tasks or (note := note_in_force(reader.project, details)) is None:
        return
    # At another address the earlier installation may be alive, and the two would revoke each other's token.
    if note.account and note.url == backend.url:
        reader.accounts.inherit(note.account)
    created = {stamp.id: stamp.created_at for stamp in reader.project.tasks.stamps(None)}
    mirror, numbers, drawn = reader.mirror, note.numbers(created), set(note.drawn)
    for number, id in enumerate(accumulate(note.id_steps)):
        if numbers.get(id) == number:
            mirror.add_task(id, created[id]).audited = number in drawn
        else:
            mirror.add_task(id, "")
            mirror.forget(id)
    for name, state in note.audits.items():
        mirror.add_question(name, None)
        mirror.questions[name].state = state.model_dump_json()


def resume(mirror: Mirror, note: Note) -> None:
    """Put the project's past back. It has just been read as if Quorum had never been there."""
    row = mirror.project
    log.info("Project %d: carrying on from the recovery note of the installation %s", row.id, note.installation)
    row.started = note.started
    noted = note.settings_before
    row.settings_before = {
        key: noted[key] if type(noted.get(key, ...)) is type(value) else value
        for key, value in row.settings_before.items()
    }
    numbers = note.numbers({id: task.created_at for id, task in mirror.task_with_id.items()})
    states = (State.model_validate_json(question.state) for question in mirror.questions.values())
    proposed = {
        task for state in states for batch in state.batches for task in batch.proposals(batch.names)[0].tolist()
    }
    for task in mirror.task_with_id.values():
        # The answers to checks are lost, and so for now is the model. Judged without them, good labels would go.
        if task.finals and task.is_labeled and task.number not in proposed:
            continue
        number = numbers.get(task.id)
        task.overlap_before = None if number is None else note.overlaps_before[number]
        was_finished = number is not None and note.finished_before[number]
        task.finished_before = was_finished and (task.is_labeled or task.authors > 0)
        task.reopened = task.finished_before and not task.is_labeled
        if task.finals:
            task.answers = task.finals[0]["answers"]


class NoteKeeper:
    """The note goes before the writes that it explains: the first change of settings, and any machine label."""

    def __init__(self, context: Context, reader: Reader) -> None:
        self._context = context
        self._project = reader.project
        self._mirror = reader.mirror
        self._audits: dict[str, State] | None = None

    def doubt(self) -> None:
        """Have the next `keep` compare with Label Studio, where someone may have deleted the note."""
        self._audits = None

    def keep(self, decision: Decision, backend: Backend) -> None:
        audits = {outcome.question.name: _audit_in(outcome.moment.state) for outcome in decision.outcomes}
        if audits == self._audits:
            return
        try:
            write_note(self._project, backend, self._note(decision, backend, audits).packed())
        except LabelStudioError as error:
            # Where webhooks are refused, `quorum status` says so already.
            if error.may_pass or error.status == 401:
                raise
        self._audits = audits

    def _note(self, decision: Decision, backend: Backend, audits: dict[str, State]) -> Note:
        row, tasks = self._mirror.project, self._tasks(audits)
        moments = (outcome.moment for outcome in decision.outcomes)
        return Note(
            installation=self._context.store.installation,
            url=backend.url,
            account=self._context.accounts.own_email(),
            started=row.started,
            settings_before=row.settings_before,
            id_steps=[id - before for before, id in pairwise([0, *(task.id for task in tasks)])],
            newest=max((_seconds(task.created_at) for task in tasks if task.created_at), default=0),
            overlaps_before=[task.overlap_before for task in tasks],
            finished_before=[task.finished_before for task in tasks],
            audits=audits,
            drawn=[task for one in moments for task in audit.drawn(audit.samples(one.snapshot, one.state)).tolist()],
        )

    def _tasks(self, audits: dict[str, State]) -> list[TaskRow]:
        """Later ones have no past, so an import does not change the note."""
        tasks = self._mirror.tasks
        with_past = next((task.number + 1 for task in reversed(tasks) if task.overlap_before is not None), 0)
        return tasks[: max([with_past, *(_reach(batch) for state in audits.values() for batch in state.batches)])]


def _audit_in(state: State) -> State:
    return State(batches=state.batches, batches_failed=state.batches_failed, next_batch_at=state.next_batch_at)


def _reach(batch: Batch) -> int:
    return int(batch.proposals(batch.names)[0].max(initial=-1)) + 1


def _unpacked(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, MAX_BYTES)


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
