"""The one password that guards the dashboard, its JSON and /metrics."""

import hmac
import os
import secrets
import threading
import time
from pathlib import Path

from werkzeug.exceptions import TooManyRequests

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.store.database import Store

FILE_NAME = "dashboard-password"
SHORTEST = 8
TRIES = 10
TRIES_SECONDS = 60


def generated_password(store: Store, folder: Path) -> str:
    """The password when the operator gives none. Servers that share a PostgreSQL share no folder."""
    return stored_password(folder) if store.is_sqlite else store.secret(FILE_NAME)


def stored_password(folder: Path) -> str:
    """Made at the first call, in a file that only its owner can read."""
    path = folder / FILE_NAME
    try:
        with open(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.seek(0)
            password = file.read().strip()
            if not password:
                password = secrets.token_urlsafe(18)
                file.write(f"{password}\n")
    except (OSError, UnicodeError) as error:
        raise QuorumError(f"cannot use {path} ({error}); delete it, or set QUORUM_DASHBOARD_PASSWORD") from None
    return checked(password, str(path))


def checked(password: str, origin: str) -> str:
    if len(password) < SHORTEST:
        raise QuorumError(f"the password in {origin} is too short; give it at least {SHORTEST} characters")
    return password


class Gate:
    """Checks passwords, and slows down whoever keeps guessing."""

    def __init__(self, password: str) -> None:
        self._password = password.encode(errors="replace")
        self._lock = threading.Lock()
        self._failures: list[tuple[float, str | None]] = []

    def admits(self, typed: str, address: str | None) -> bool:
        with self._lock:
            now = time.monotonic()
            self._failures = [failure for failure in self._failures if now - failure[0] < TRIES_SECONDS]
            # The right password is refused too, or the wait would slow no guessing down.
            if sum(origin == address for _, origin in self._failures) >= TRIES:
                raise TooManyRequests("Too many wrong passwords. Try again in a minute.", retry_after=TRIES_SECONDS)
            if hmac.compare_digest(typed.encode(errors="replace"), self._password):
                return True
            self._failures.append((now, address))
            return False
