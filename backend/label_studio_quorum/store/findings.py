"""Keeping a project's findings, and the checkpoints that its curves are drawn from."""

from contextlib import suppress
from dataclasses import asdict, fields
from io import BytesIO

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import delete, func, insert, select

from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.insight.history import Checkpoint, TrustPoint, checkpoint_is_due, in_hindsight, thinned
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.insight.tasks import TaskTable
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.tables import CheckpointRow, FindingsRow

_FINDINGS = TypeAdapter(Findings)


def save_findings(store: Store, project: int, question: str, findings: Findings, table: TaskTable) -> None:
    arrays = BytesIO()
    np.savez(arrays, **{field.name: getattr(table, field.name) for field in fields(table)})
    figures = _FINDINGS.dump_json(findings).decode()
    with store.engine.begin() as connection:
        connection.execute(delete(FindingsRow).filter_by(project=project, question=question))
        connection.execute(
            insert(FindingsRow).values(project=project, question=question, figures=figures, tasks=arrays.getvalue())
        )


def load_findings(store: Store, project: int, question: str) -> Findings | None:
    with store.session() as session:
        return _parsed(session.scalar(select(FindingsRow.figures).filter_by(project=project, question=question)))


def load_with_tasks(store: Store, project: int, question: str) -> tuple[Findings, TaskTable] | None:
    """In one read, since the table names labels by their place in the findings."""
    with store.session() as session:
        row = session.get(FindingsRow, (project, question))
    if row is None or (findings := _parsed(row.figures)) is None:
        return None
    return findings, TaskTable(**np.load(BytesIO(row.tasks)))


def checkpoints_until(store: Store, project: int, question: str, present: Checkpoint) -> list[Checkpoint]:
    """A spread of the earlier checkpoints, and then `present`, which is kept if one is due."""
    ours = (CheckpointRow.project == project) & (CheckpointRow.question == question)
    with store.session() as session:
        kept = list(session.scalars(select(CheckpointRow.votes).where(ours).order_by(CheckpointRow.votes)))
        earlier = [votes for votes in kept if votes < present.votes]
        rows = session.scalars(
            select(CheckpointRow).where(ours, CheckpointRow.votes.in_(thinned(earlier))).order_by(CheckpointRow.votes)
        )
        found = [
            Checkpoint(row.votes, tuple(TrustPoint(**point) for point in row.trust), tuple(row.labels), row.guesses)
            for row in rows
        ]
        if checkpoint_is_due(present.votes, max(earlier, default=0)):
            # Any with more votes than there are now describe votes that have been deleted.
            session.execute(delete(CheckpointRow).where(ours, CheckpointRow.votes > present.votes))
            session.merge(CheckpointRow(project=project, question=question, **asdict(present)))
            session.commit()
    return [*found, present]


def fill_in_history(store: Store, project: int, question: str, moment: Moment) -> bool:
    """Tells whether the history lacked its beginning. That takes a few runs of `learn`."""
    with store.session() as session:
        first = session.scalar(select(func.min(CheckpointRow.votes)).filter_by(project=project, question=question))
    missing = list(in_hindsight(moment, first or 0))
    with store.session() as session:
        for one in missing:
            session.merge(CheckpointRow(project=project, question=question, **asdict(one)))
        session.commit()
    return bool(missing)


def _parsed(figures: str | None) -> Findings | None:
    # Another release's findings may have another shape. The next sync replaces them.
    with suppress(ValidationError):
        return _FINDINGS.validate_json(figures) if figures else None
    return None
