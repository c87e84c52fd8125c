"""What each page shows, read from the store. The same values fill its template and its JSON."""

import json
import time
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from sqlalchemy import select
from werkzeug.exceptions import NotFound

from label_studio_quorum.insight.display.rows import TaskLine, task_line
from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.tasks import LISTS
from label_studio_quorum.jobs.extracting.features import maker_for
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.questions import Question
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.findings import load_findings, load_with_tasks
from label_studio_quorum.store.standing import Standing, standing_of
from label_studio_quorum.store.tables import ProjectRow, TaskRow

PAGE_SIZE = 50

Page = dict[str, Any]


@dataclass(frozen=True)
class Health:
    """A project as of its last sync, which is fresher than its findings."""

    id: int
    title: str
    standing: Standing
    synced_at: float | None
    caught_up: bool
    faults: list[str]
    remark: str | None
    """What the form needs that Quorum does not decide."""
    questions: list[str]
    tasks: int | None
    open: int | None
    parked: int | None
    features: dict[str, Any] | None
    settings: dict[str, Any]
    """Those that differ from the defaults."""


def health_of(row: ProjectRow) -> Health:
    report = row.report
    return Health(
        id=row.id,
        title=row.title or f"Project {row.id}",
        standing=standing_of(row, time.time()),
        synced_at=report.get("synced_at"),
        caught_up=report.get("caught_up", False),
        faults=report.get("faults", []),
        remark=report.get("remark"),
        questions=[question.name for question in parse_form(row.label_config).questions] if row.label_config else [],
        tasks=report.get("tasks"),
        open=report.get("open"),
        parked=report.get("parked"),
        features=report.get("features"),
        settings=row.settings,
    )


def latest_projects(store: Store) -> list[ProjectRow]:
    """Where Label Studio has given an id out twice, the later project."""
    return list({row.id: row for row in store.projects()}.values())


def project_page(store: Store, row: ProjectRow, question: str) -> Page:
    return {"findings": load_findings(store, row.key, question)}


def annotators_page(store: Store, row: ProjectRow, question: str, page: int) -> Page:
    findings = load_findings(store, row.key, question)
    people = findings.annotators if findings else ()
    shown, place = _paged(len(people), page)
    return {"findings": findings, "listed": people[shown], **place}


def annotator_page(store: Store, row: ProjectRow, question: str, number: int) -> Page:
    findings = load_findings(store, row.key, question)
    people = {person.number: person for person in findings.annotators} if findings else {}
    if findings is None or number not in people:
        raise NotFound("No such annotator has voted in this project.")
    partners = [
        {"number": pair.other, "name": people[pair.other].name, "tasks": pair.tasks, "agreement": pair.agreement}
        for pair in findings.agreement.pairs
        if pair.one == number
    ]
    return {"findings": findings, "annotator": people[number], "partners": partners}


def tasks_page(store: Store, row: ProjectRow, question: str, name: str | None, page: int) -> Page:
    if name is not None and name not in LISTS:
        raise NotFound(f"There is no such list of tasks. The lists are {', '.join(LISTS)}.")
    if (stored := load_with_tasks(store, row.key, question)) is None:
        return {"findings": None}
    findings, table = stored
    counts = {"suspected": findings.suspected, **findings.tasks_by_status}
    wanted_first = ("suspected", "unresolved", "machine", *LISTS)
    name = name or next((one for one in wanted_first if counts[one]), "suspected")
    shown, place = _paged(counts[name], page)
    numbers = table.listed(name)[shown].tolist()
    query = select(TaskRow.number, TaskRow.id, TaskRow.answers).filter_by(project=row.key)
    with store.session() as session:
        tasks = {task.number: task for task in session.execute(query.where(TaskRow.number.in_(numbers)))}
    asked = parse_form(row.label_config).question(question)
    lines = [
        with_label(task_line(findings, table, number, tasks[number].id), settled_label(asked, tasks[number].answers))
        for number in numbers
    ]
    return {"findings": findings, "counts": counts, "list": name, "tasks": lines, **place}


def settled_label(question: Question, answers: dict[str, list[str]]) -> str | None:
    _, label = answers.get(question.name, (None, None))
    return None if label is None else question.in_words(label)


def with_label(line: TaskLine, settled: str | None) -> TaskLine:
    """The findings know only the core's labels, which may stand for a pooled set or for a place in a task's list."""
    is_ours = line.status in ("agreed", "expert", "unresolved")
    return replace(line, label=settled) if is_ours and line.label and settled else line


def _paged(rows: int, page: int) -> tuple[slice, Page]:
    pages = max(1, ceil(rows / PAGE_SIZE))
    # A list shrinks while someone is looking at it.
    page = min(max(page, 1), pages)
    return slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), {"page": page, "pages": pages}


def settings_page(store: Store, row: ProjectRow, question: str, level: float | None) -> Page:
    settings, findings = Settings(**row.settings), load_findings(store, row.key, question)
    values, keys = settings.model_dump(mode="json"), list(Settings.model_fields)
    if settings.method == "quorum":
        # The keys from `agreement_level` on are the papers' alone.
        keys = [key for at, key in enumerate(keys) if at < keys.index("agreement_level") or key in row.settings]
        values["order"] = settings.order or "quorum"
    else:
        values |= {key: value for key, value in vars(settings.recipe).items() if key in values}
    if row.label_config:
        maker = maker_for(row.label_config, settings)
        values["features"] = maker.name if maker else "none"
    if findings and findings.tolerance is not None:
        values["tolerance"] = round(findings.tolerance, 6)
    listed = [
        {
            "key": key,
            "value": values[key],
            "set": key in row.settings,
            "meaning": Settings.model_fields[key].description,
        }
        for key in keys
    ]
    return {"findings": findings, "values": listed, **_preview(findings, row.settings, level)}


def _preview(findings: Findings | None, settings: dict[str, Any], level: float | None) -> Page:
    outcomes = findings.forecast.outcomes if findings else ()
    chosen = next((outcome for outcome in outcomes if outcome.level == level), None)
    if findings and chosen:
        # The form replaces all the settings, so the text holds the others too.
        settings = {**settings, findings.forecast.setting: chosen.level}
    return {"outcomes": outcomes, "chosen": chosen, "paste": json.dumps(settings, ensure_ascii=False)}
