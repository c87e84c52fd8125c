"""Moving a SQLite store to PostgreSQL."""

from pathlib import Path

from sqlalchemy import Connection, Table, func, select

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import FILE_NAME, Store, existing_store
from label_studio_quorum.store.tables import Base

ROWS_AT_ONCE = 1000


def move_store(folder: Path, url: str) -> Path:
    """All or nothing. Returns the SQLite file's new name."""
    source, target = existing_store(folder), Store(folder, url)
    if target.projects():
        raise QuorumError(f"{target.place} already has projects; move to an empty database")
    if (only_user := source.only_server()) is None:
        raise QuorumError(f"`quorum serve` is running on {folder}; stop it first")
    try:
        with source.reading() as reader, target.engine.begin() as writer:
            for table in Base.metadata.sorted_tables:
                _copy(table, reader, writer)
        with source.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        source.engine.dispose()
        # A server on the old file would be the same installation under other locks, and would fight the new one.
        return (folder / FILE_NAME).rename(folder / f"{FILE_NAME}.moved")
    finally:
        only_user.release()


def _copy(table: Table, reader: Connection, writer: Connection) -> None:
    writer.execute(table.delete())
    for rows in reader.execute(table.select()).mappings().partitions(ROWS_AT_ONCE):
        writer.execute(table.insert(), [dict(row) for row in rows])
    if (key := table.autoincrement_column) is not None:
        writer.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
