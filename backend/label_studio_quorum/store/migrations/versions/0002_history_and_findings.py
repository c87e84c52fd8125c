"""What the dashboard needs: decisions, checkpoints, findings and clip lengths, and a quick way to one task."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "decisions",
        sa.Column("key", sa.Integer(), primary_key=True),
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("votes", sa.Integer(), nullable=False),
    )
    op.create_table(
        "checkpoints",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), primary_key=True),
        sa.Column("votes", sa.Integer(), primary_key=True),
        sa.Column("trust", sa.JSON(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.Column("guesses", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "findings",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), primary_key=True),
        sa.Column("figures", sa.Text(), nullable=False),
        sa.Column("tasks", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "lengths",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), primary_key=True),
        sa.Column("task", sa.Integer(), primary_key=True),
        sa.Column("seconds", sa.Double(), nullable=False),
    )
    op.create_index("decisions_by_task", "decisions", ["project", "task"])
    op.create_index("tasks_by_id", "tasks", ["project", "id"])
    op.create_index("votes_by_task", "votes", ["project", "task"])
