"""Opening the store, and the locks that keep one writer to a project."""

import secrets
from contextlib import suppress
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, create_engine, insert, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.tables import Installation, ProjectRow

FILE_NAME = "quorum.sqlite3"


def existing_store(folder: Path) -> "Store":
    """For commands that only make sense beside a server, and must not start a second, empty store."""
    if not (folder / FILE_NAME).exists():
        raise QuorumError(f"Quorum has no state in {folder}; give the QUORUM_DATA_DIR that `quorum serve` uses")
    return Store(folder)


class Store:
    """Creates the database in `folder`, or brings it up to date."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / FILE_NAME
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # It holds a token and people's scores. SQLite gives its side files the same mode.
            if not path.exists():
                path.touch(mode=0o600)
            with self.lock("migration"):
                self.installation = self._migrate()
        except (OSError, DatabaseError) as error:
            reason = getattr(error, "orig", error)
            raise QuorumError(f"cannot open {path} ({reason}); set QUORUM_DATA_DIR to a folder for Quorum") from None
        except CommandError:
            raise QuorumError(f"{path} was written by a later release of Quorum; upgrade to open it") from None

    def session(self) -> Session:
        """Rows stay readable after a commit, so that a sync can keep a project in memory."""
        return Session(self.engine, expire_on_commit=False, autoflush=False)

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system releases when its holder dies."""
        return FileLock(self.folder / f"{name}.lock")

    def writer_lock(self, project: int) -> FileLock:
        return self.lock(f"project-{project}")

    def projects(self) -> list[ProjectRow]:
        with self.session() as session:
            return list(session.scalars(select(ProjectRow).order_by(ProjectRow.key)))

    def project(self, id: int) -> ProjectRow:
        """The latest project with this id in Label Studio."""
        rows = self.projects()
        if found := [row for row in rows if row.id == id]:
            return found[-1]
        known = ", ".join(str(row.id) for row in rows) or "none"
        raise QuorumError(
            f"project {id} has not been connected to the Quorum in {self.folder} (its projects: {known}); "
            "connect it, or give the QUORUM_DATA_DIR that `quorum serve` uses"
        )

    def enrol(self, id: int, created_at: str, now: float) -> ProjectRow:
        """Start watching a project. One that was detached keeps its votes, checks and audit."""
        with self.writer_lock(id), self.session() as session:
            row = session.scalar(select(ProjectRow).filter_by(id=id, created_at=created_at))
            if row is None:
                row = ProjectRow(id=id, created_at=created_at, secret=secrets.token_urlsafe(32), started=now)
                session.add(row)
            elif row.stage == "detached":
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
        with suppress(DatabaseError), self.session() as session:
            row = session.get_one(ProjectRow, key)
            row.report = {**row.report, "caught_up": False, "faults": [fault]}
            session.commit()

    def _migrate(self) -> str:
        with self.engine.connect() as connection:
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
