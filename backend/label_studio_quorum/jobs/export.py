"""A project's labels, annotators and model as files, from the store alone. Tasks' data is streamed, never held."""

import json
import sys
from collections import defaultdict, namedtuple
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from sqlalchemy import Connection, func, null, select
from sqlalchemy.orm import InstrumentedAttribute

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.ridge import MIN_EXAMPLES
from label_studio_quorum.core.scale import chance_of, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Snapshot, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import answers_by_task
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.features import maker_for, stored_features
from label_studio_quorum.jobs.snapshots import Snapshots
from label_studio_quorum.label_studio.label_config import Question, parse_question
from label_studio_quorum.label_table import (
    SOURCE_NAMES,
    write_csv,
    write_json_lines,
    write_json_list,
    write_label_table,
)
from label_studio_quorum.saved_model import detached, write_model
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import AnnotatorRow, CheckRow, ProjectRow, TaskRow, VoteRow

# Not of the form in label_studio/versions.py, so a Quorum on the importing project takes it for the team's own.
IMPORTED_VERSION = "quorum-export"

_SIGNALS = ("repeats", "controls", "agreement")
_WORK_COLUMNS = ("work", *(f"work_{purpose.name.lower()}" for purpose in Purpose), "skips", "seconds")
_ANNOTATOR_COLUMNS = (
    *("annotator", "trust", "carries_weight"),
    *(f"{signal}_{part}" for signal in _SIGNALS for part in ("share", "count")),
    *_WORK_COLUMNS,
)


@dataclass(frozen=True)
class _TaskData:
    """That of the tasks which still exist, read afresh for each pass."""

    connection: Connection
    project: int

    def __iter__(self) -> Iterator[dict[str, Any]]:
        query = select(TaskRow.data).filter_by(project=self.project, deleted=False).order_by(TaskRow.number)
        return iter(self.connection.scalars(query))


@dataclass(frozen=True)
class _Labels:
    """Arrays have a row for each of `tasks`, which are ids."""

    question: Question
    tasks: list[int]
    label: IntArray
    source: IntArray
    confidence: FloatArray
    votes: IntArray
    distribution: FloatArray
    data: _TaskData


def export_labels(store: Store, project: ProjectRow, path: Path, format: str) -> int:
    """`format` is `csv`, `jsonl` or `label-studio`. Returns the number of tasks."""
    _require_read(project)
    # A sync must not add tasks between two passes.
    with store.reading() as connection:
        labels = _labels(store, connection, project)
        if format == "csv":
            columns: dict[str, Any] = {**vars(labels), "question": labels.question.name}
            write_label_table(path, labels=labels.question.labels, **columns)
        elif format == "jsonl":
            write_json_lines(path, _records(labels))
        else:
            write_json_list(path, _importable(labels))
    return len(labels.tasks)


def export_annotators(store: Store, project: ProjectRow, path: Path, format: str) -> int:
    """Trust as of the last sync, and all work, whether or not it became a vote. Returns the number of annotators."""
    _require_read(project)
    groups = (VoteRow.annotator, VoteRow.purpose, VoteRow.kind)
    totals = select(*groups, func.count(), func.sum(VoteRow.lead_time)).filter_by(project=project.key).group_by(*groups)
    work: defaultdict[tuple[int, str], float] = defaultdict(float)
    with store.engine.connect() as connection:
        people = connection.execute(select(AnnotatorRow).filter_by(project=project.key).order_by("email")).all()
        for annotator, purpose, kind, count, seconds in connection.execute(totals):
            for column in ("skips",) if kind == "skip" else ("work", f"work_{purpose}"):
                work[annotator, column] += count
            work[annotator, "seconds"] += seconds or 0
    trusted = {person["email"]: person for person in project.report["annotators"]}
    rows = []
    for person in people:
        row = {column: round(work[person.number, column]) for column in _WORK_COLUMNS}
        row |= {"annotator": person.email, **_trust_cells(trusted.get(person.email))}
        rows.append({column: row.get(column) for column in _ANNOTATOR_COLUMNS})
    if format == "csv":
        write_csv(path, _ANNOTATOR_COLUMNS, (list(row.values()) for row in rows))
    else:
        write_json_lines(path, rows)
    return len(rows)


def export_model(store: Store, project: ProjectRow, path: Path) -> str:
    """Returns the project's method. The model is the default method's, whichever that is."""
    _require_read(project)
    with store.reading() as connection:
        _, settings, snapshot = _as_stored(store, connection, project)
    if (maker := maker_for(project.label_config, settings)) is None:
        raise QuorumError(f"project {project.id} runs without a model; one needs audio or text, and features not none")
    if (model := detached(snapshot, settings, maker)) is None:
        raise QuorumError(
            f"project {project.id} has no model yet, which takes votes on {MIN_EXAMPLES} tasks that have features; "
            f"`quorum status {project.id}` shows how far it is"
        )
    write_model(path, model)
    return settings.method


def _trust_cells(reported: dict[str, Any] | None) -> dict[str, Any]:
    """None for someone whose first answer came after the last report."""
    if reported is None:
        return {}
    cells = {"trust": round(reported["trust"], 1), "carries_weight": reported["carries_weight"]}
    for signal in _SIGNALS:
        share, count = reported[signal]["share"], reported[signal]["count"]
        cells |= {f"{signal}_share": share and round(share, 4), f"{signal}_count": count}
    return cells


def _require_read(project: ProjectRow) -> None:
    if "synced_at" not in project.report:
        raise QuorumError(f"project {project.id} has not been read yet; `quorum status {project.id}` says why")


def _labels(store: Store, connection: Connection, project: ProjectRow) -> _Labels:
    """A closed task has the label that is in Label Studio, and a distribution from all votes."""
    question, settings, snapshot = _as_stored(store, connection, project)
    state, now = State.model_validate_json(project.state), project.read_at or project.started
    plan, _ = decide(snapshot, learn(snapshot, settings), state, settings, now)
    tasks, votes = snapshot.tasks, snapshot.votes
    rows = np.flatnonzero(~tasks.deleted)
    label = np.where(tasks.source == Source.GUESS, plan.label, tasks.label)
    of_label = chance_of(scale_of(snapshot, settings), plan.distribution, label) * (label != NO_LABEL)
    ids = select(TaskRow.id).filter_by(project=project.key, deleted=False).order_by(TaskRow.number)
    return _Labels(
        question=question,
        tasks=list(connection.scalars(ids)),
        label=label[rows],
        source=tasks.source[rows],
        confidence=np.where(label == plan.label, plan.confidence, of_label)[rows],
        votes=answers_by_task(votes, len(label))[rows],
        distribution=plan.distribution[rows],
        data=_TaskData(connection, project.key),
    )


def _as_stored(store: Store, connection: Connection, project: ProjectRow) -> tuple[Question, Settings, Snapshot]:
    question, settings = parse_question(project.label_config), Settings(**project.settings)
    snapshot = _snapshot(connection, project, question, settings)
    return question, settings, replace(snapshot, features=stored_features(store, connection, project))


def _snapshot(connection: Connection, project: ProjectRow, question: Question, settings: Settings) -> Snapshot:
    def rows(order: InstrumentedAttribute[Any], *columns: Any) -> Iterator[Any]:
        result = connection.execute(select(*columns).where(order.class_.project == project.key).order_by(order))
        row = namedtuple("row", result.keys())  # type: ignore[misc]
        # The same few words, such as a purpose or a label, would otherwise take most of the memory.
        return (row._make([sys.intern(cell) if type(cell) is str else cell for cell in cells]) for cells in result)

    # Final labels matter only to a sync.
    of_tasks = (TaskRow.deleted, TaskRow.finished_before, TaskRow.source, TaskRow.label, null().label("finals"))
    of_votes = (column for column in VoteRow.__table__.columns if column.name not in ("key", "project", "lead_time"))
    mirror = _read_only_mirror(
        project=project,
        tasks=list(rows(TaskRow.number, *of_tasks)),
        annotators=list(rows(AnnotatorRow.number, AnnotatorRow)),
        checks={check.key: check for check in rows(CheckRow.key, CheckRow)},
        all_votes=lambda: rows(VoteRow.key, *of_votes),
    )
    return Snapshots(mirror, question, settings).take(None)


def _read_only_mirror(**parts: object) -> Mirror:
    """Plain rows in a mirror's shape. A real one tracks every row for writing, at many times the time and memory."""
    return cast(Mirror, SimpleNamespace(task_revision=0, vote_revision=0, **parts))


def _records(labels: _Labels) -> Iterator[dict[str, Any]]:
    question = labels.question
    values = [json.loads(label) if question.numeric else label for label in question.labels]
    for row, (task, data) in enumerate(zip(labels.tasks, labels.data, strict=True)):
        yield {
            "task": task,
            "question": question.name,
            "label": None if labels.label[row] == NO_LABEL else values[labels.label[row]],
            "source": SOURCE_NAMES[labels.source[row]],
            "confidence": round(float(labels.confidence[row]), 6),
            "votes": int(labels.votes[row]),
            "distribution": dict(zip(question.labels, labels.distribution[row].round(6).tolist(), strict=True)),
            "data": data,
        }


def _importable(labels: _Labels) -> Iterator[dict[str, Any]]:
    """Labels go in as predictions. Label Studio credits an imported annotation to a member, by default the importer."""
    for label, record in zip(labels.label.tolist(), _records(labels), strict=True):
        task = {"data": record.pop("data"), "meta": {"quorum": record}, "predictions": []}
        # A guess is no label yet, and must not become one when the predictions are turned into annotations.
        if label != NO_LABEL and record["source"] != "guess":
            result = [labels.question.item(labels.question.labels[label])]
            task["predictions"] = [{"model_version": IMPORTED_VERSION, "score": record["confidence"], "result": result}]
        yield task
