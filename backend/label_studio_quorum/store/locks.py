"""Locks between processes. The system or the database server releases each one when its holder dies."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Engine, text
from sqlalchemy.exc import DBAPIError

from label_studio_quorum.errors import QuorumError

PING_SECONDS = 1.0
# A holder that is frozen or cut off closes no socket, so the server ends a session that is silent for this long.
SILENCE_SECONDS = 20

_HOLDERS = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid
    WHERE locktype = 'advisory' AND datname = current_database() AND granted
        AND ((classid::bigint << 32) | objid::bigint) = :key
"""


class LockLost(QuorumError):
    """Someone else may hold the lock by now."""

    def __init__(self) -> None:
        super().__init__("the connection to PostgreSQL was lost; check that it is running, and try again")


@dataclass(frozen=True)
class Lock:
    release: Callable[[], None]
    require: Callable[[], object] = lambda: None
    """Raises `LockLost` unless the lock is still held. One that is lost stays lost."""

    @property
    def held(self) -> bool:
        try:
            self.require()
        except LockLost:
            return False
        return True


@dataclass(frozen=True)
class FileLocks:
    folder: Path

    def take(self, name: str) -> Lock | None:
        lock = FileLock(self.folder / f"{name}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return Lock(lock.release)


class AdvisoryLocks:
    """All of a process's locks are on one connection, however many projects it has."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mutex = threading.Lock()
        self._current: _Session | None = None

    def take(self, name: str, shared: bool = False) -> Lock | None:
        return self._session().take(name, "_shared" if shared else "")

    def holders(self, name: str) -> int:
        return int(self._session().ask(_HOLDERS, name))

    def _session(self) -> "_Session":
        with self._mutex:
            if self._current is None or self._current.lost:
                self._current = _Session(self._engine)
            return self._current


class _Session:
    def __init__(self, engine: Engine) -> None:
        self._connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self._mutex = threading.RLock()
        # PostgreSQL grants a session the same lock twice, so threads are kept apart here.
        self._names: set[str] = set()
        self.lost = False
        self.ask(f"SELECT set_config('idle_session_timeout', '{SILENCE_SECONDS}s', false)")
        threading.Thread(target=self._keep_alive, name="locks", daemon=True).start()

    def take(self, name: str, mode: str) -> Lock | None:
        with self._mutex:
            if name in self._names or not self.ask(f"SELECT pg_try_advisory_lock{mode}(:key)", name):
                return None
            self._names.add(name)
        return Lock(partial(self._release, name, mode), self.ask)

    def ask(self, query: str = "SELECT 1", name: str = "") -> Any:
        key = int.from_bytes(hashlib.sha256(f"quorum {name}".encode()).digest()[:7])
        with self._mutex:
            # SQLAlchemy would connect again, to a session that has none of the locks.
            if not self.lost:
                try:
                    return self._connection.scalar(text(query), {"key": key})
                except DBAPIError:
                    self.lost = True
                    self._connection.invalidate()
                    self._connection.close()
        raise LockLost

    def _release(self, name: str, mode: str) -> None:
        with self._mutex, suppress(LockLost):
            self.ask(f"SELECT pg_advisory_unlock{mode}(:key)", name)
            self._names.discard(name)

    def _keep_alive(self) -> None:
        with suppress(LockLost):
            while self.ask():
                time.sleep(PING_SECONDS)
