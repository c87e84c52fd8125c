import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import FILE_NAME, Store
from label_studio_quorum.store.tables import Base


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
