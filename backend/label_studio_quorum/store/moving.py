"""Moving a SQLite store to PostgreSQL."""

from pathlib import Path

from sqlalchemy import Connection, Table, func, make_url, select, text

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import FILE_NAME, MOVED_NAME, Store, existing_store
from label_studio_quorum.store.tables import Base

ROWS_AT_ONCE = 1000

# Every server and worker keeps a connection open. Another user's, such as a monitor's, is no Quorum's.
_OTHERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND backend_type = 'client backend'
        AND application_name <> current_setting('application_name')
"""


def move_store(folder: Path, url: str) -> Path:
    """All or nothing. Returns the SQLite file's new name."""
    named = make_url(url).update_query_dict({"application_name": "quorum-move"})
    source, target = existing_store(folder), Store(folder, named.render_as_string(hide_password=False))
    if target.projects():
        raise QuorumError(f"{target.place} already has projects; move to an empty database")
    if (only_user := source.only_server()) is None:
        raise QuorumError(f"`quorum serve` is running on {folder}; stop it first")
    try:
        # A process that starts meanwhile waits for this lock, and then reads who it is from the moved store.
        with target.lock("migration"), source.reading() as reader, target.engine.begin() as writer:
            if writer.scalar(text(_OTHERS)):
                raise QuorumError(f"another process is using {target.place}; stop every server and worker on it first")
            for table in Base.metadata.sorted_tables:
                _copy(table, reader, writer)
        with source.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        source.engine.dispose()
        # A server on the old file would be the same installation under other locks, and would fight the new one.
        return (folder / FILE_NAME).rename(folder / MOVED_NAME)
    finally:
        only_user.release()


def _copy(table: Table, reader: Connection, writer: Connection) -> None:
    writer.execute(table.delete())
    for rows in reader.execute(table.select()).mappings().partitions(ROWS_AT_ONCE):
        writer.execute(table.insert(), [dict(row) for row in rows])
    if (key := table.autoincrement_column) is not None:
        writer.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
