"""The note from which Quorum carries on with a new or an older store: what tasks and annotations do not tell."""

import base64
import logging
import zlib
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any, Self

from pydantic import BaseModel, FiniteFloat, NonNegativeInt, model_validator

from label_studio_quorum.core import audit
from label_studio_quorum.core.state import Batch, State
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.reading.reader import Reader
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.notes import read_note, write_note
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS, Backend, Details, Project
from label_studio_quorum.label_studio.versions import role_of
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
    return note_on(project) if _is_as_quorum_left_it(details) else None


def was_handed_back(project: Project) -> bool:
    """Whether nothing of Quorum's is left in it, though a restored backup may still have it running."""
    models = project.models()
    traces = models.quorums or any(map(role_of, models.versions))
    return not (traces or _is_as_quorum_left_it(project.details()) or read_note(project))


def _is_as_quorum_left_it(details: Details) -> bool:
    settings = details.settings
    return bool(settings["maximum_annotations"] <= 1 and settings["sampling"] == QUEUE_SETTINGS["sampling"])


def has_passed_on(project: Project, installation: str) -> bool:
    """Whether another Quorum has taken the project over from this one."""
    note = note_on(project)
    return bool(note and note.installation != installation and project.models().backends_of(note.installation))


def lay_out(reader: Reader, details: Details, url: str | None) -> bool:
    """If the note knows more than the store, which is new or a backup, have the project read and taken over afresh.

    Its tasks are first numbered as they were, since an audit's draws depend on that. `url` is this backend's.
    """
    mirror, note = reader.mirror, note_in_force(reader.project, details)
    if note is None or not _is_ahead(note, mirror):
        return False
    # At another address the earlier installation may be alive, and the two would revoke each other's token.
    if note.account and note.url == url:
        reader.accounts.inherit(note.account)
    created = {stamp.id: stamp.created_at for stamp in reader.project.tasks.stamps(None)}
    ids, numbers = list(accumulate(note.id_steps)), note.numbers(created)
    if any(task.id != id for task, id in zip(mirror.tasks, ids, strict=False)):
        mirror.clear()
    for number in range(len(mirror.tasks), len(ids)):
        mirror.forget(id := ids[number])
        mirror.add_task(id, created[id] if (exists := numbers.get(id) == number) else "")
        if not exists:
            mirror.forget(id)
    drawn = set(note.drawn)
    for task in mirror.tasks:
        task.audited = task.number in drawn
    for name, state in note.audits.items():
        mirror.add_question(name, None)
        mirror.questions[name].state = _state(mirror, name).model_copy(update=_audit_in(state)).model_dump_json()
    row = mirror.project
    row.stage, row.settings_before, row.read_at = "watching", {}, None
    return True


def _is_ahead(note: Note, mirror: Mirror) -> bool:
    """A decision is stored before it is noted, so a store that has missed nothing is never behind."""

    def progress(state: State) -> tuple[int, int]:
        return state.next_batch + state.batches_failed, sum(batch.drawn for batch in state.batches)

    row = mirror.project
    if not row.settings_before or note.started != row.started:
        return not row.settings_before or note.started > row.started
    return any(progress(state) > progress(_state(mirror, name)) for name, state in note.audits.items())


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
    states = (_state(mirror, name) for name in mirror.questions)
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
        audits = {outcome.question.name: State(**_audit_in(outcome.moment.state)) for outcome in decision.outcomes}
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


def _state(mirror: Mirror, question: str) -> State:
    return State.model_validate_json(mirror.questions[question].state) if question in mirror.questions else State()


def _audit_in(state: State) -> dict[str, Any]:
    return {"batches": state.batches, "batches_failed": state.batches_failed, "next_batch_at": state.next_batch_at}


def _reach(batch: Batch) -> int:
    return int(batch.proposals(batch.names)[0].max(initial=-1)) + 1


def _unpacked(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, MAX_BYTES)


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()
