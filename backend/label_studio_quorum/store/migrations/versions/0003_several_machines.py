"""What several processes share: secrets, and published predictions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
    )
    op.create_table(
        "published",
        sa.Column("project", sa.Integer(), sa.ForeignKey("projects.key"), primary_key=True),
        sa.Column("edition", sa.Text(), nullable=False),
        sa.Column("learned_at", sa.Double(), nullable=False),
        sa.Column("label_config", sa.Text(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
    )
