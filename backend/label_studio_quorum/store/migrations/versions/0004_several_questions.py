"""A task has an answer for each of several questions. Each project so far has had exactly one."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from defusedxml import ElementTree

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    questions = op.create_table(
        "questions",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("closed_before", sa.JSON(), nullable=False),
    )
    op.add_column("tasks", sa.Column("answers", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("tasks", sa.Column("noted", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("decisions", sa.Column("question", sa.Text(), nullable=False, server_default=""))
    _key_by_question("checkpoints", "votes")
    _key_by_question("findings")

    connection = op.get_bind()
    for key, label_config, state in connection.execute(sa.text("SELECT key, label_config, state FROM projects")).all():
        if label_config:
            name = _question_in(label_config)
            op.bulk_insert(questions, [{"project": key, "name": name, "state": state, "since": 0, "closed_before": []}])
            for table in ("decisions", "checkpoints", "findings"):
                named = sa.text(f"UPDATE {table} SET question = :name WHERE project = :key")
                connection.execute(named, {"name": name, "key": key})
            _file_answers(connection, key, name)
    op.drop_column("tasks", "label")
    op.drop_column("projects", "state")


def _key_by_question(table: str, *rest: str) -> None:
    """SQLite cannot change a primary key, so the rows move to a new table."""
    old = sa.Table(table, sa.MetaData(), autoload_with=op.get_bind())
    names = [column.name for column in old.columns]
    new = op.create_table(
        f"{table}_by_question",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("question", sa.Text(), nullable=False, server_default=""),
        *(sa.Column(column.name, column.type, nullable=False) for column in old.columns if column.name != "project"),
        sa.PrimaryKeyConstraint("project", "question", *rest),
    )
    op.execute(new.insert().from_select(names, old.select()))
    op.drop_table(table)
    op.rename_table(new.name, table)


def _question_in(label_config: str) -> str:
    tags = (
        {key.lower(): value for key, value in tag.items()}
        for tag in ElementTree.fromstring(label_config.strip()).iter()
    )
    return str(next(tag.get("name", "") for tag in tags if tag.get("toname")))


def _file_answers(connection: sa.Connection, project: int, name: str) -> None:
    plain: list[sa.ColumnClause[Any]] = [*map(sa.column, ("project", "number", "source", "label"))]
    tasks = sa.table("tasks", *plain, sa.column("finals", sa.JSON), sa.column("answers", sa.JSON))
    ours = tasks.c.project == project
    rows = connection.execute(sa.select(tasks).where(ours)).all()
    changes = [
        {
            "task": row.number,
            "answers": {} if row.source == "guess" else {name: [row.source, row.label]},
            "finals": [_final(final, name) for final in row.finals],
        }
        for row in rows
        if row.finals or row.source != "guess"
    ]
    if changes:
        connection.execute(tasks.update().where(ours, tasks.c.number == sa.bindparam("task")), changes)


def _final(final: dict[str, Any], name: str) -> dict[str, Any]:
    return {"id": final["id"], "author": final["author"], "answers": {name: [final["source"], final["label"]]}}
