"""One task's page: why it has its label."""

from sqlalchemy import select
from werkzeug.exceptions import NotFound

from label_studio_quorum.insight.display.rows import task_line
from label_studio_quorum.insight.tasks import DELETED, TaskTable
from label_studio_quorum.label_studio.label_config import parse_form
from label_studio_quorum.label_studio.questions import Question, Value
from label_studio_quorum.label_studio.ticks import Ticks
from label_studio_quorum.server.dashboard.content import content_of
from label_studio_quorum.server.dashboard.pages import Page, settled_label, with_label
from label_studio_quorum.server.dashboard.sentence import Case, Vote, is_left_alone, sentence
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.findings import load_with_tasks
from label_studio_quorum.store.tables import AnnotatorRow, DecisionRow, ProjectRow, TaskRow, VoteRow

DECISIONS_SHOWN = 50


def find_task(store: Store, row: ProjectRow, id: int) -> TaskRow:
    with store.session() as session:
        query = select(TaskRow).filter_by(project=row.key, id=id, deleted=False)
        # The database refuses a number that its column cannot hold.
        task = session.scalar(query) if id < 2**63 else None
    if task is None:
        raise NotFound(f"This project has no task {id}. A repeat or a control is shown under the task that it copies.")
    return task


def task_page(store: Store, row: ProjectRow, name: str, id: int) -> Page:
    task, settings = find_task(store, row, id), Settings(**row.settings)
    question = parse_form(row.label_config).question(name)
    source, label = task.answers.get(name, ["guess"])[0], settled_label(question, task.answers)
    findings, table = load_with_tasks(store, row.key, name) or (None, None)
    line, beliefs = None, []
    if findings and table and task.number < len(table.status) and table.status[task.number] != DELETED:
        line = with_label(task_line(findings, table, task.number, id), label)
        columns = (column[task.number].tolist() for column in (table.belief, table.opinion, table.likeliest))
        beliefs = [
            {"label": findings.bands[band], "belief": belief, "model": opinion if line.model_label else None}
            for belief, opinion, band in sorted(zip(*columns, strict=True), reverse=True)
            if (line.label or line.model_label) and max(belief, opinion) >= 0.005
        ]
    votes, decisions = _votes(store, task, question, settings, table), _decisions(store, task, name)
    last = _in_force(task, name, decisions, settings)
    asked = line is not None or table is None or task.number >= len(table.status)
    rank = int(table.rank[task.number]) if table and line else -1
    pooled = isinstance(question, Ticks) and question.most != 1
    standing = [vote for vote in votes if vote.stands]
    case = Case(task, source, label, asked, line, last, standing, rank, pooled, bool(question.conditions))
    return {
        "findings": findings,
        "id": id,
        "content": content_of(row, task),
        "sentence": sentence(case, findings, settings),
        "decided_at": last.time if last else None,
        "task": line,
        "beliefs": beliefs,
        "votes": votes,
        "decisions": [
            {name: getattr(one, name) for name in ("time", "source", "confidence", "votes")}
            | {"label": None if one.label is None else question.in_words(one.label)}
            for one in decisions
        ],
    }


def _votes(store: Store, task: TaskRow, question: Question, settings: Settings, table: TaskTable | None) -> list[Vote]:
    query = (
        select(VoteRow, AnnotatorRow.email)
        .join(AnnotatorRow, (AnnotatorRow.project == VoteRow.project) & (AnnotatorRow.number == VoteRow.annotator))
        .where(VoteRow.project == task.project, VoteRow.task == task.number, VoteRow.question == question.name)
        .order_by(VoteRow.time, VoteRow.annotation)
    )
    with store.session() as session:
        rows = [
            (row, email, row.value is not None and question.key_for(row.value, task.data) is not None)
            for row, email in session.execute(query)
        ]
    standing = {row.annotator: row for row, _, usable in rows if usable and row.purpose in ("ordinary", "audit")}
    votes = []
    for row, email, usable in rows:
        stands = standing.get(row.annotator) is row
        weight, trust = (table.vote(task.number, row.annotator) if table and stands else None) or (None, None)
        votes.append(
            Vote(
                annotator=row.annotator,
                name=email,
                answer=_written(question, row.value) if usable else None,
                purpose="skip" if row.kind == "skip" else row.purpose,
                time=row.time,
                seconds=row.lead_time,
                prefilled=row.prefilled,
                expert=email in settings.experts or (settings.trust_ground_truth and row.ground_truth),
                stands=stands,
                weight=weight,
                trust=trust,
            )
        )
    return votes


def _written(question: Question, value: Value) -> str:
    return f"{value:.12g}" if isinstance(value, int | float) else question.in_words(question.label_for(value) or "")


def _decisions(store: Store, task: TaskRow, question: str) -> list[DecisionRow]:
    """The latest first."""
    query = (
        select(DecisionRow)
        .filter_by(project=task.project, task=task.number, question=question)
        .order_by(DecisionRow.key.desc())
    )
    with store.session() as session:
        return list(session.scalars(query.limit(DECISIONS_SHOWN)))


def _in_force(task: TaskRow, question: str, decisions: list[DecisionRow], settings: Settings) -> DecisionRow | None:
    """The decision that the task's state goes back to, if that is on record."""
    if not decisions or settings.dry_run or is_left_alone(task):
        return None
    return (
        decisions[0]
        if [decisions[0].source, decisions[0].label] == task.answers.get(question, ["guess", None])
        else None
    )
