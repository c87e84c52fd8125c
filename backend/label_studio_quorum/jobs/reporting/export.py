"""A project's labels, annotators and model as files, from the store alone. Tasks' data is streamed, never held."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isnan
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from sqlalchemy import Connection, func, null, select
from sqlalchemy.orm import InstrumentedAttribute

from label_studio_quorum.core.ridge import MIN_EXAMPLES
from label_studio_quorum.core.scale import chance_of
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Source
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.jobs.deciding.decision import Decision, Outcome
from label_studio_quorum.jobs.deciding.panel import Panel
from label_studio_quorum.jobs.extracting.features import maker_for, stored_features
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.questions import BLANK
from label_studio_quorum.label_table import (
    SOURCE_NAMES,
    Labelled,
    write_csv,
    write_json_lines,
    write_json_list,
    write_label_table,
)
from label_studio_quorum.saved_model import detached, write_model
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import AnnotatorRow, CheckRow, ProjectRow, QuestionRow, TaskRow, VoteRow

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


def export_labels(store: Store, project: ProjectRow, path: Path, format: str) -> int:
    """`format` is `csv`, `jsonl` or `label-studio`. Returns the number of tasks."""
    _require_read(project)
    # A sync must not add tasks between two passes.
    with store.reading() as connection:
        (decision, rows), data = _decided(store, connection, project), _TaskData(connection, project.key)
        tasks = [task for task in rows if not task.deleted]
        parts, ids = [_labelled(outcome, tasks) for outcome in decision.outcomes], [task.id for task in tasks]
        if format == "csv":
            write_label_table(path, parts, ids, data)
        elif format == "jsonl":
            write_json_lines(path, chain.from_iterable(_records(decision.form, parts, ids, data)))
        else:
            write_json_list(path, _importable(decision.form, parts, tasks, data))
    return len(ids)


def export_annotators(store: Store, project: ProjectRow, path: Path, format: str) -> int:
    """Trust as of the last sync, and all work, whether or not it became a vote. Returns the number of annotators."""
    _require_read(project)
    groups, first = (VoteRow.annotator, VoteRow.purpose, VoteRow.kind), parse_form(project.label_config).questions[0]
    totals = select(*groups, func.count(), func.sum(VoteRow.lead_time)).group_by(*groups)
    # An annotation has a row for every question.
    totals = totals.filter_by(project=project.key, question=first.name)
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


def export_model(store: Store, project: ProjectRow, path: Path, question: str | None = None) -> str:
    """Returns the project's method. The model is the default method's, whichever that is."""
    _require_read(project)
    with store.reading() as connection:
        decision, _ = _decided(store, connection, project)
    names, settings = [one.name for one in decision.form.questions], decision.settings
    if question not in names and (question or len(names) > 1):
        raise QuorumError(f"project {project.id} asks {decision.form.names}; pick one with --question")
    outcome = decision.outcomes[names.index(question or names[0])]
    if outcome.question.varies:
        raise QuorumError(f"{outcome.question.name!r} has no model to save, since each task has choices of its own")
    if (maker := maker_for(project.label_config, settings)) is None:
        raise QuorumError(f"project {project.id} runs without a model, since its features setting is none; remove it")
    if (model := detached(outcome.moment.snapshot, outcome.moment.settings, maker, outcome.moment.model)) is None:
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


def _decided(store: Store, connection: Connection, project: ProjectRow) -> tuple[Decision, list[Any]]:
    """With its tasks, from plain rows in a mirror's shape. A real one tracks each, at many times the cost."""

    def rows(order: InstrumentedAttribute[Any], *columns: Any) -> Iterator[Any]:
        result = connection.execute(select(*columns).where(order.class_.project == project.key).order_by(order))
        row = namedtuple("row", result.keys())  # type: ignore[misc]
        return map(row._make, result)

    form, settings = parse_form(project.label_config), Settings(**project.settings)
    data = TaskRow.data if any(question.varies for question in form.questions) else null().label("data")
    # Final labels matter only to a sync.
    of_tasks = (TaskRow.deleted, TaskRow.finished_before, TaskRow.answers, data, null().label("finals"))
    of_votes = [column for column in VoteRow.__table__.columns if column.name not in ("key", "project", "lead_time")]
    mirror = SimpleNamespace(
        project=project,
        task_revision=0,
        voted=[],
        tasks=list(rows(TaskRow.number, TaskRow.number, TaskRow.id, TaskRow.source, *of_tasks)),
        annotators=list(rows(AnnotatorRow.number, AnnotatorRow)),
        questions={row.name: row for row in rows(QuestionRow.name, QuestionRow)},
        checks={check.key: check for check in rows(CheckRow.key, CheckRow)},
        votes_on=lambda _: rows(VoteRow.task, *of_votes),
    )
    panel = Panel(cast(Mirror, mirror), form, settings, lambda: None)
    features = stored_features(store, connection, project)
    return panel.decide(features, False, True, project.read_at or project.started), mirror.tasks


def _labelled(outcome: Outcome, tasks: Sequence[Any]) -> Labelled:
    """A settled question has the label that is in Label Studio, and a distribution from all votes."""
    moment, question, rows = outcome.moment, outcome.question, [task.number for task in tasks]
    stored, plan = moment.snapshot.tasks, moment.plan
    label = np.where((stored.source == Source.GUESS) | (stored.label == NO_LABEL), plan.label, stored.label)
    of_label = chance_of(moment.scale, plan.distribution, label) * (label != NO_LABEL)
    confidence = np.where(stored.deleted, np.nan, np.where(label == plan.label, plan.confidence, of_label))
    # A question that a task does not ask, or that nobody was left to answer, is as settled as the task.
    answers = [
        task.answers.get(question.name)
        or (task.source, outcome.label(task.number, task.data or {}) if task.source == "guess" else None)
        for task in tasks
    ]
    return Labelled(
        question=question.name,
        names=moment.snapshot.labels,
        label=[label for _, label in answers],
        source=np.array([SOURCE_NAMES.index(source) for source, _ in answers], dtype=np.int64),
        confidence=confidence[rows],
        votes=moment.answers[rows],
        distribution=plan.distribution[rows],
    )


def _records(form: Form, parts: list[Labelled], ids: list[int], data: _TaskData) -> Iterator[list[dict[str, Any]]]:
    """For each task, one for each question."""
    for row, (task, values) in enumerate(zip(ids, data, strict=True)):
        records = []
        for question, part in zip(form.questions, parts, strict=True):
            label, asked = part.label[row], not isnan(part.confidence[row])
            shares = dict(zip(part.names, part.distribution[row].round(6).tolist(), strict=True))
            records.append(
                {
                    "task": task,
                    "question": question.name,
                    "label": None if label in (None, BLANK) else question.value_for(label),
                    "source": SOURCE_NAMES[part.source[row]],
                    "confidence": round(float(part.confidence[row]), 6) if asked else None,
                    "votes": int(part.votes[row]),
                    "distribution": shares if asked else {},
                    "data": values,
                }
            )
        yield records


def _importable(form: Form, parts: list[Labelled], tasks: Sequence[Any], data: _TaskData) -> Iterator[dict[str, Any]]:
    """Labels go in as predictions. Label Studio credits an imported annotation to a member, by default the importer."""
    for row, records in enumerate(_records(form, parts, [task.id for task in tasks], data)):
        [values, *_] = [record.pop("data") for record in records]
        items = form.items({part.question: label for part in parts if (label := part.label[row]) is not None})
        task = {"data": values, "meta": {"quorum": records if len(records) > 1 else records[0]}, "predictions": []}
        # A guess is no label yet, and must not become one when the predictions are turned into annotations.
        if items and tasks[row].source != "guess":
            score = min(record["confidence"] or 0 for record in records if record["question"] in items)
            task["predictions"] = [{"model_version": IMPORTED_VERSION, "score": score, "result": [*items.values()]}]
        yield task
