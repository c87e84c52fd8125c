"""The store, in SQLite or PostgreSQL: opening it, its named locks, and which projects it has."""

import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import NamedTuple, Self

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event, insert, inspect, select
from sqlalchemy.exc import DatabaseError, DBAPIError, OperationalError
from sqlalchemy.orm import Session

from label_studio_quorum.config import without_login
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.locks import AdvisoryLocks, FileLocks, Lock, LockLost
from label_studio_quorum.store.postgres import postgres_engine
from label_studio_quorum.store.shared_tables import SecretRow
from label_studio_quorum.store.tables import Installation, ProjectRow

FILE_NAME = "quorum.sqlite3"
MOVED_NAME = f"{FILE_NAME}.moved"
LOCK_RETRY_SECONDS = 0.05
_SAME_PLACE = "give the QUORUM_DATA_DIR or QUORUM_DATABASE_URL that `quorum serve` uses"


class NoStore(QuorumError):
    """No server has run there."""


class NotConnected(QuorumError):
    """The store has no project with that id."""


class Enrolled(NamedTuple):
    """What never changes in a project's row."""

    key: int
    id: int
    secret: str


def existing_store(folder: Path, url: str | None = None) -> "Store":
    """For commands that only make sense beside a server, and must not start a second, empty store."""
    return Store(folder, url, create=False)


class Store:
    """Creates the tables, or brings them up to date: in the PostgreSQL database at `url`, or else in `folder`."""

    def __init__(self, folder: Path, url: str | None = None, create: bool = True) -> None:
        path = folder / FILE_NAME
        self.place = without_login(url) if url else str(folder)
        self.is_sqlite = not url
        self.locks: AdvisoryLocks | FileLocks
        if url:
            self.engine = postgres_engine(url)
            self.locks = AdvisoryLocks(self.engine)
            name, remedy = self.place, "check QUORUM_DATABASE_URL, and that PostgreSQL 14 or later is running"
        else:
            address = URL.create("sqlite", database=str(path))
            self.engine = create_engine(address, connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True)
            self.locks = FileLocks(folder)
            name, remedy = str(path), "set QUORUM_DATA_DIR to a folder for Quorum"
        try:
            if not (create or (inspect(self.engine).has_table(Installation.__tablename__) if url else path.exists())):
                raise NoStore(f"Quorum has no state in {self.place}; {_SAME_PLACE}")
            if not url and not path.exists():
                if (folder / MOVED_NAME).exists():
                    # A new store would find the projects and take them over, as after a loss.
                    raise QuorumError(
                        f"the state in {folder} was moved to PostgreSQL; set QUORUM_DATABASE_URL, or take "
                        f"{MOVED_NAME} out of the folder to start afresh"
                    )
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # It holds a token and people's scores. SQLite gives its side files the same mode.
                path.touch(mode=0o600)
            with self.lock("migration"):
                self.installation = self._migrate()
        except (OSError, DBAPIError, LockLost) as error:
            raise QuorumError(f"cannot open {name} ({reason_of(error)}); {remedy}") from error
        except CommandError:
            raise QuorumError(f"{name} was written by a later release of Quorum; upgrade to open it") from None

    def session(self) -> Session:
        """Rows stay readable after a commit, so that a sync can keep a project in memory."""
        return Session(self.engine, expire_on_commit=False, autoflush=False)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every query sees the store as the first one did, and rows are fetched as they are used."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                # The driver opens no transaction for reads.
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ", stream_results=True)
            yield connection

    def checkpoint(self) -> None:
        """Bring SQLite's main file up to date from its log, as far as that needs no waiting."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def lock(self, name: str) -> Iterator[Lock]:
        """Waits for the lock."""
        while (lock := self.locks.take(name)) is None:
            time.sleep(LOCK_RETRY_SECONDS)
        try:
            yield lock
        finally:
            lock.release()

    def writer_lock(self, id: int) -> AbstractContextManager[Lock]:
        """Held for one sync, or to hand the project back."""
        return self.lock(f"project-{id}")

    def claim(self, key: int) -> Lock | None:
        """Held by whoever keeps the project in memory, for as long as they do."""
        return self.locks.take(f"claim-{key}")

    def only_server(self) -> Lock | None:
        """Held by a server without Redis. A second would hear of votes on projects that only the first can sync."""
        return self.locks.take("server")

    def has_only_server(self) -> bool:
        assert isinstance(self.locks, AdvisoryLocks)
        return self.locks.holders("server") > 0

    def join_workers(self, able: bool = False) -> Lock | None:
        """Held by every `quorum worker`, so that the count drops as soon as one dies.

        The `able` ones are those that Label Studio answers.
        """
        assert isinstance(self.locks, AdvisoryLocks)
        return self.locks.take("able workers" if able else "workers", shared=True)

    def workers(self, able: bool = False) -> int:
        assert isinstance(self.locks, AdvisoryLocks)
        return self.locks.holders("able workers" if able else "workers")

    def under(self, lock: Lock) -> Self:
        """The same store, but it commits nothing once `lock` is lost."""

        def require_lock(connection: Connection) -> None:
            if not lock.held:
                # SQLAlchemy does not roll back after a failed commit, and the connection's next user would commit it.
                connection.invalidate()
                raise LockLost

        guarded = copy(self)
        guarded.engine = self.engine.execution_options()
        event.listen(guarded.engine, "commit", require_lock)
        return guarded

    def secret(self, name: str) -> str:
        """Random, and the same for every process."""
        with self.lock("secrets"), self.session() as session:
            if (row := session.get(SecretRow, name)) is None:
                session.add(row := SecretRow(name=name, value=secrets.token_urlsafe(24)))
                session.commit()
            return row.value

    def enrolled(self) -> list[Enrolled]:
        """The projects that are not detached. Cheap enough to ask every second."""
        query = select(ProjectRow.key, ProjectRow.id, ProjectRow.secret).where(ProjectRow.stage != "detached")
        with self.engine.connect() as connection:
            return [Enrolled(*row) for row in connection.execute(query.order_by(ProjectRow.key))]

    def projects(self) -> list[ProjectRow]:
        with self.session() as session:
            return list(session.scalars(select(ProjectRow).order_by(ProjectRow.key)))

    def project(self, id: int) -> ProjectRow:
        """The latest project with this id in Label Studio."""
        rows = self.projects()
        if found := [row for row in rows if row.id == id]:
            return found[-1]
        known = ", ".join(str(row.id) for row in rows) or "none"
        raise NotConnected(
            f"project {id} has not been connected to the Quorum in {self.place} (its projects: {known}); "
            f"connect it, or {_SAME_PLACE}"
        )

    def enrol(self, id: int, created_at: str, now: float) -> ProjectRow:
        """Start watching a project.

        One that was detached keeps its votes, checks and audit. It stays detached while a worker has it in memory.
        """
        with self.lock("enrolment"), self.session() as session:
            row = session.scalar(select(ProjectRow).filter_by(id=id, created_at=created_at))
            if row is None:
                row = ProjectRow(id=id, created_at=created_at, secret=secrets.token_urlsafe(32), started=now)
                session.add(row)
            elif row.stage == "detached" and (claim := self.claim(row.key)):
                claim.release()
                row.stage, row.started, row.report = "watching", now, {}
            session.commit()
            return row

    def begin_detaching(self, key: int) -> None:
        """The server's worker sees this before its next sync, and leaves the project alone."""
        with self.session() as session:
            session.get_one(ProjectRow, key).stage = "detaching"
            session.commit()

    def report_fault(self, key: int, fault: str) -> None:
        # The fault may be this very database, and the log already has it.
        with suppress(DatabaseError, LockLost), self.session() as session:
            row = session.get_one(ProjectRow, key)
            row.report = {**row.report, "caught_up": False, "faults": [fault]}
            session.commit()

    def _migrate(self) -> str:
        with self.engine.connect() as connection:
            if self.is_sqlite:
                # Readers, such as `quorum status`, then never wait for a sync.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # The driver opens no transaction for a change of schema, and a crash must not leave half of one.
                connection.exec_driver_sql("BEGIN")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "label_studio_quorum.store:migrations")
            command.upgrade(config, "head")
            name = connection.scalar(select(Installation.name))
            if name is None:
                name = secrets.token_hex(4)
                connection.execute(insert(Installation).values(name=name))
            connection.commit()
        return name


def reason_of(error: Exception) -> str:
    """The driver's own first line, without the statement."""
    return " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split())


def is_foreseen(error: Exception) -> bool:
    """Whether its reason says all, as with an outage, so that a log needs no traceback."""
    return isinstance(error, QuorumError | OperationalError)
