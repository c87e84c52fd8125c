import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, select

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import FILE_NAME, Store
from label_studio_quorum.store.mirror import Mirror
from label_studio_quorum.store.tables import Base, DecisionRow


def test_the_migrations_build_the_tables(tmp_path):
    with Store(tmp_path).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_it_opens_again_as_it_was_and_is_private(tmp_path):
    folder = tmp_path / "50% of a näme?"
    first = Store(folder)
    project = first.enrol(7, "then", now=1.0)
    again = Store(folder)
    assert (again.installation, again.project(7).secret) == (first.installation, project.secret)
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.glob(f"{FILE_NAME}*"))} == {0}


def test_a_reused_id_is_another_project(tmp_path):
    store = Store(tmp_path)
    keys = [store.enrol(7, created_at, now=1.0).key for created_at in ("then", "then", "later")]
    assert keys[0] == keys[1] != keys[2] == store.project(7).key


def test_a_later_release_is_refused_untouched(tmp_path):
    Store(tmp_path).engine.dispose()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(QuorumError, match="later release"):
        Store(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / FILE_NAME).write_text("not a database, but long enough to be taken for the start of one" * 3)
    with pytest.raises(QuorumError, match="not a database"):
        Store(tmp_path)


def test_a_store_of_the_first_release_keeps_its_rows_and_gains_the_new_tables(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path / FILE_NAME}")
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "label_studio_quorum.store:migrations")
        command.upgrade(config, "0001")
        for row in (
            "installation VALUES ('abcd1234')",
            "projects VALUES (1, 7, 'then', 'secret', 'running', 1, 'Old', '', '{}', '{}', 2, '{}', '{}')",
            "tasks VALUES (1, 0, 70, 'then', 0, '', '{}', 1, 1, 1, 1, '[]', '[]', 1, 0, 'agreed', 'dog', 0, 0)",
            "annotators VALUES (1, 0, 3, 'one@example.com')",
            """votes VALUES (1, 1, 0, 'label', 0, 'choice', '"dog"', 2, 'ordinary', 9, NULL, 0, 0, 4.5)""",
        ):
            connection.exec_driver_sql(f"INSERT INTO {row}")
    engine.dispose()

    store = Store(tmp_path)

    with closing(Mirror(store, 1)) as mirror:
        [task], [vote] = mirror.tasks, mirror.all_votes()
        assert (store.installation, task.label, vote.value, vote.lead_time) == ("abcd1234", "dog", "dog", 4.5)
        mirror.log_decision(task, 3.0, 0.9, 1)
        mirror.save()
        mirror.save()
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        assert connection.execute(select(DecisionRow.source, DecisionRow.time)).all() == [("agreed", 3.0)]
