"""Stores as released versions wrote them."""

from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, select

from label_studio_quorum.store.database import FILE_NAME, Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import Base, CheckpointRow, DecisionRow, FindingsRow

CONFIG = '<View><Audio name="a" value="$a"/><Choices name="sound" toname="a"><Choice value="dog"/></Choices></View>'
FINALS = '[{"id": 5, "author": 2, "label": "dog", "source": "agreed"}]'
STATE = '{"checks_made": 4}'
FIRST = (
    "installation VALUES ('abcd1234')",
    f"projects VALUES (1, 7, 'then', 'secret', 'running', 1, 'Old', '{CONFIG}', '{{}}', '{{}}', 2, '{STATE}', '{{}}')",
    "projects VALUES (2, 8, 'then', 'secret', 'watching', 1, 'Unread', '', '{}', '{}', NULL, '{}', '{}')",
    f"tasks VALUES (1, 0, 70, 'then', 0, '', '{{}}', 1, 1, 1, 1, '{FINALS}', '[]', 1, 0, 'agreed', 'dog', 0, 0)",
    "tasks VALUES (1, 1, 71, 'then', 0, '', '{}', 1, 0, 0, 0, '[]', '[]', 1, 0, 'guess', NULL, 0, 0)",
    "annotators VALUES (1, 0, 3, 'one@example.com')",
    """votes VALUES (1, 1, 0, 'sound', 0, 'choice', '"dog"', 2, 'ordinary', 9, NULL, 0, 0, 4.5)""",
)
SECOND = (
    "decisions VALUES (1, 1, 0, 3.0, 'agreed', 'dog', 0.9, 1)",
    """checkpoints VALUES (1, 10, '[]', '["dog"]', x'07')""",
    "findings VALUES (1, '{}', x'08')",
)


@pytest.mark.parametrize(("revision", "rows"), [("0001", FIRST), ("0002", FIRST + SECOND)], ids=["first", "second"])
def test_it_opens_whole(tmp_path, revision, rows):
    engine = create_engine(f"sqlite:///{tmp_path / FILE_NAME}")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "label_studio_quorum.store:migrations")
        command.upgrade(config, revision)
        for row in rows:
            connection.exec_driver_sql(f"INSERT INTO {row}")
    engine.dispose()

    store = Store(tmp_path)

    with closing(Mirror(store, 1)) as mirror:
        [closed, waiting], [vote], answers = mirror.tasks, mirror.votes_on(None), {"sound": ["agreed", "dog"]}
        assert (store.installation, mirror.questions["sound"].state) == ("abcd1234", STATE)
        assert (closed.answers, closed.finals) == (answers, [{"id": 5, "author": 2, "answers": answers}])
        assert (waiting.answers, vote.value, vote.lead_time) == ({}, "dog", 4.5)
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        kept = [(DecisionRow, "label", "dog"), (CheckpointRow, "guesses", b"\x07"), (FindingsRow, "tasks", b"\x08")]
        for table, column, value in kept:
            found = connection.execute(select(table.question, getattr(table, column))).all()
            assert found == [("sound", value)] * (revision == "0002")
