"""One task's page: why it has its label."""

import json
from dataclasses import dataclass

from sqlalchemy import select
from werkzeug.exceptions import NotFound

from label_studio_quorum.insight.display.render import counted, percent
from label_studio_quorum.insight.display.rows import TaskLine, task_line
from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.tasks import DELETED, TaskTable
from label_studio_quorum.label_studio.label_config import Question, parse_question
from label_studio_quorum.server.dashboard.pages import Page
from label_studio_quorum.settings import Settings
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.findings import load_with_tasks
from label_studio_quorum.store.tables import AnnotatorRow, DecisionRow, ProjectRow, TaskRow, VoteRow

LONGEST_TEXT = 20_000
LONGEST_VALUE = 500
DECISIONS_SHOWN = 50


@dataclass(frozen=True)
class Vote:
    annotator: int
    name: str
    answer: str | None
    """None for a skip, or for an answer that is not one of the labels."""
    purpose: str
    time: float
    seconds: float | None
    prefilled: bool
    expert: bool
    stands: bool
    """It is this annotator's vote on the task: no check, and not replaced by a later answer."""
    weight: float | None
    """None if it does not stand, or if it is newer than the findings."""
    trust: float | None


def find_task(store: Store, row: ProjectRow, id: int) -> TaskRow:
    with store.session() as session:
        task = session.scalar(select(TaskRow).filter_by(project=row.key, id=id, deleted=False))
    if task is None:
        raise NotFound(f"This project has no task {id}. A repeat or a control is shown under the task that it copies.")
    return task


def task_page(store: Store, row: ProjectRow, id: int) -> Page:
    task, question, settings = find_task(store, row, id), parse_question(row.label_config), Settings(**row.settings)
    findings, table = load_with_tasks(store, row.key) or (None, None)
    line, beliefs = None, []
    if findings and table and task.number < len(table.status) and table.status[task.number] != DELETED:
        line = task_line(findings, table, task.number, id)
        columns = (column[task.number].tolist() for column in (table.belief, table.opinion, table.likeliest))
        beliefs = [
            {"label": findings.bands[band], "belief": belief, "model": opinion if line.model_label else None}
            for belief, opinion, band in sorted(zip(*columns, strict=True), reverse=True)
            if (line.label or line.model_label) and max(belief, opinion) >= 0.005
        ]
    votes, decisions = _votes(store, task, question, settings, table), _decisions(store, task)
    last = (
        decisions[0] if decisions and (decisions[0].source, decisions[0].label) == (task.source, task.label) else None
    )
    rank = int(table.rank[task.number]) if table and line else -1
    return {
        "findings": findings,
        "id": id,
        "content": _content(task, question),
        "sentence": _sentence(task, line, last, votes, findings, settings, rank),
        "decided_at": last.time if last else None,
        "task": line,
        "beliefs": beliefs,
        "votes": votes,
        "decisions": [
            {name: getattr(one, name) for name in ("time", "source", "label", "confidence", "votes")}
            for one in decisions
        ],
    }


def _content(task: TaskRow, question: Question) -> Page:
    media = question.media(task.data)
    data = {
        _cut(key, LONGEST_VALUE): _cut(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), LONGEST_VALUE
        )
        for key, value in task.data.items()
    }
    if question.kind == "audio" or (question.kind == "text" and not question.inline):
        return {"kind": "audio" if question.kind == "audio" else "linked_text", "text": None, "data": data}
    return {"kind": "text", "text": _cut(media, LONGEST_TEXT), "data": data}


def _cut(text: str, length: int) -> str:
    # JSON lets task data hold half of a surrogate pair, which UTF-8 cannot.
    return text[:length].encode(errors="replace").decode() + "…" * (len(text) > length)


def _votes(store: Store, task: TaskRow, question: Question, settings: Settings, table: TaskTable | None) -> list[Vote]:
    query = (
        select(VoteRow, AnnotatorRow.email)
        .join(AnnotatorRow, (AnnotatorRow.project == VoteRow.project) & (AnnotatorRow.number == VoteRow.annotator))
        .where(VoteRow.project == task.project, VoteRow.task == task.number, VoteRow.question == question.name)
        .order_by(VoteRow.time, VoteRow.annotation)
    )
    with store.session() as session:
        rows = [(row, email, question.label_for(row.value) in question.labels) for row, email in session.execute(query)]
    standing = {row.annotator: row for row, _, usable in rows if usable and row.purpose in ("ordinary", "audit")}
    votes = []
    for row, email, usable in rows:
        stands = standing.get(row.annotator) is row
        weight, trust = (table.vote(task.number, row.annotator) if table and stands else None) or (None, None)
        votes.append(
            Vote(
                annotator=row.annotator,
                name=email,
                answer=(f"{row.value:.12g}" if question.numeric else row.value) if usable else None,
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


def _decisions(store: Store, task: TaskRow) -> list[DecisionRow]:
    """The latest first."""
    query = select(DecisionRow).filter_by(project=task.project, task=task.number).order_by(DecisionRow.key.desc())
    with store.session() as session:
        return list(session.scalars(query.limit(DECISIONS_SHOWN)))


def _sentence(
    task: TaskRow,
    line: TaskLine | None,
    decision: DecisionRow | None,
    votes: list[Vote],
    findings: Findings | None,
    settings: Settings,
    rank: int,
) -> str:
    """It begins with "Quorum" wherever there can be a `decision`, so that a date can be put before it."""
    standing = [vote for vote in votes if vote.stands]
    given, status = counted(len(standing), "vote"), line.status if line else None
    if task.finished_before and not task.reopened and not task.finals:
        majority = f" They come to “{line.label}”." if line and line.label else ""
        return f"This task was finished before Quorum was connected, with {given}, and is left as it was.{majority}"
    if task.source == "guess":
        best = f" The best guess is “{line.label}”, at {percent(line.confidence or 0)}." if line and line.label else ""
        if status == "parked":
            return f"Quorum {'reopened and ' * bool(decision)}has parked this task after {given}.{best}"
        place = f" It is number {rank + 1:,} in the queue." if rank >= 0 else ""
        if decision:
            return f"Quorum reopened this task, and wants another vote after {given}.{best}{place}"
        return f"Quorum is waiting for {'another' if standing else 'a first'} vote on this task.{best}{place}"

    verb = "would close" if settings.dry_run else "closed"
    closed = f"Quorum {verb} this task as “{task.label}”" if task.label else f"Quorum {verb} this task with no label"
    if task.source == "expert":
        return f"{closed}, because an expert said so, and an expert's answer is final."
    if task.source == "self_trained":
        return f"{closed} on the model's word alone. The method {settings.method} has no audit."
    if task.source == "machine":
        bound = findings.audit.bound if findings else None
        audited = f" An audit shows that at most {percent(bound, 1)} of such labels are wrong." if bound else ""
        return f"{closed} on the model's word, with no vote.{audited}"
    tolerance = findings.tolerance if findings else None
    behind = sum(_backs(vote.answer, task.label, tolerance) for vote in standing)
    backing = f"{behind} of {given} {'is' if behind == 1 else 'are'} {'for' if tolerance is None else 'close to'} it"
    if task.source == "unresolved":
        spent = len(standing) >= settings.max_votes or settings.method != "quorum"
        why = "the votes that it may have did not settle it" if spent else "nobody was left to ask"
        return f"{closed}, its best guess, because {why}: {backing}."
    if settings.method != "quorum":
        level = f"{settings.recipe.agreement_level:g}"
        return f"{closed}: {backing}, which meets the level of {level} that the method {settings.method} asks for."
    sure = decision.confidence if decision else line.confidence if line and status == "agreed" else None
    weighed = "trust and the model" if line and line.model_label else "trust"
    return f"{closed}: {backing}." + (f" Counting {weighed}, that made it {percent(sure)} likely." if sure else "")


def _backs(answer: str | None, label: str | None, tolerance: float | None) -> bool:
    if tolerance is None or answer is None or label is None:
        return answer == label
    return abs(float(answer) - float(label)) <= tolerance * (1 + 1e-9)
