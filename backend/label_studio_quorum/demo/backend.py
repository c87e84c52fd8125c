"""`quorum serve` as a process of its own, and the commands that an operator would run beside it."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from label_studio_quorum.demo.processes import LOOPBACK, Child, free_port
from label_studio_quorum.demo.studio import Studio
from label_studio_quorum.errors import UNEXPECTED_FAULT, QuorumError
from label_studio_quorum.store.database import NotConnected, existing_store
from label_studio_quorum.store.standing import status_of

# The rest of an operator's QUORUM_* variables belong to their real installation.
_INHERITED = ("QUORUM_CACHE_DIR",)


class Backend:
    """Keeps its state and log in `folder`. A change to `environment` holds from the next start or command."""

    def __init__(self, studio: Studio, folder: Path, **environment: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.log = folder / "quorum.log"
        self.environment = {
            **{name: text for name, text in os.environ.items() if name in _INHERITED or not name.startswith("QUORUM_")},
            "LABEL_STUDIO_URL": studio.url,
            "LABEL_STUDIO_API_KEY": studio.token,
            "QUORUM_DATA_DIR": str(folder / "data"),
            "QUORUM_DASHBOARD_PASSWORD": studio.password,
            # A simulated team works far faster than people, so Quorum's waits are shortened to match.
            "QUORUM_POLL_SECONDS": "1",
            "QUORUM_IDLE_SECONDS": "5",
            **environment,
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()

    def start(self) -> None:
        """Start it, or start it again on the same port and state."""
        serve = ["label_studio_quorum", "serve", "--port", str(self.port)]
        self.server = Child("Quorum", Path(sys.executable), serve, self.log, self.environment)
        self.server.wait_until_healthy(self.url)

    def run(self, *arguments: object) -> str:
        """Run a `quorum` command and return what it printed."""
        command = [sys.executable, "-m", "label_studio_quorum", *map(str, arguments)]
        ended = subprocess.run(command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if ended.returncode:
            raise QuorumError(f"quorum {arguments[0]} failed. {ended.stderr.strip()}")
        return ended.stdout

    def connect(self, project: int, assignments: Iterable[str] = ()) -> None:
        self.run("connect", project, "--url", self.url, *(f"--set={assignment}" for assignment in assignments))

    def status(self, project: int) -> dict[str, Any]:
        """Read here, since a command for each of many polls would take a whole core."""
        store = existing_store(Path(self.environment["QUORUM_DATA_DIR"]), self.environment.get("QUORUM_DATABASE_URL"))
        try:
            return status_of(store.project(project))
        finally:
            store.engine.dispose()

    def caught_up(self, project: int, since: float) -> bool:
        """Whether Quorum has acted on all that happened before `since`, in epoch seconds, and has no work under way."""
        self.server.require_running()
        try:
            status = self.status(project)
        except NotConnected:
            # A project that was connected in Label Studio's form reaches the store a moment later.
            return False
        if UNEXPECTED_FAULT in status["faults"]:
            raise QuorumError(f"a sync failed. Quorum's log ends:\n{self.log.read_text(errors='replace')[-3000:]}")
        return bool(status["caught_up"] and status["synced_at"] >= since)
