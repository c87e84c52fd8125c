"""Quorum on several machines, as processes on this one. Every part has `start`, `kill` and `stop`."""

import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from label_studio_quorum.demo.processes import LOOPBACK, Child, free_port
from label_studio_quorum.errors import UNEXPECTED_FAULT
from label_studio_quorum.store.database import Store
from tests.harness import Quorum, wait_for


class Process:
    """A `quorum serve`, if it has a port, or else a `quorum worker`. It shares no folder with the others."""

    def __init__(self, folder, environment, port=None):
        folder.mkdir()
        self.log = folder / "log"
        self.url = port and f"http://{LOOPBACK}:{port}"
        self.environment = environment | {"QUORUM_DATA_DIR": str(folder / "data")}
        self._arguments = ["label_studio_quorum", *(["serve", "--port", str(port)] if port else ["worker"])]
        self._child = None
        self._began = 0

    @property
    def pid(self):
        return self._child._process.pid

    def start(self, wait=True):
        """Does nothing but wait if it is running."""
        if self._child is None:
            self._began = self.log.stat().st_size if self.log.exists() else 0
            self._child = Child("Quorum", Path(sys.executable), self._arguments, self.log, self.environment)
        if wait and self.url:
            self._child.wait_until_healthy(self.url)
        elif wait:
            wait_for(lambda: self._child.require_running() or "is ready" in self.output(), "a worker to start")

    def kill(self):
        self._end(Child.kill)

    def stop(self):
        self._end(Child.stop)

    def output(self):
        """Since its last start."""
        return self.log.read_bytes()[self._began :].decode(errors="replace")

    def projects(self):
        """The ids of those that it syncs now."""
        last = dict(re.findall(r"Project (\d+) is (no longer )?synced here", self.output()))
        return {int(id) for id, gone in last.items() if not gone and self._child}

    def _end(self, how):
        if self._child:
            how(self._child)
        self._child = None


class Cluster(Quorum):
    """Label Studio is given the first server. As with `Quorum`, `run` runs a command, here with no data folder."""

    def __init__(self, studio, folder, postgres, redis, servers=2, workers=2, **environment):
        self.postgres, self.redis = postgres, redis
        self.database_url = postgres.new_database()
        super().__init__(studio, folder, QUORUM_DATABASE_URL=self.database_url, QUORUM_REDIS_URL=redis.url)
        self.environment |= environment
        ports = [self.port, *(free_port() for _ in range(servers - 1))]
        self.servers = [Process(folder / f"server-{n}", self.environment, port) for n, port in enumerate(ports)]
        self.workers = [Process(folder / f"worker-{n}", self.environment) for n in range(workers)]
        self.store = None

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            self.store = Store(Path(), self.database_url)
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def processes(self):
        return [*self.servers, *self.workers]

    def start(self):
        """Start whatever is not running."""
        self.postgres.start()
        self.redis.start()
        for wait in (False, True):
            for process in self.processes:
                process.start(wait)

    def kill(self):
        for process in self.processes:
            process.kill()

    def worker_of(self, project):
        return wait_for(lambda: next((one for one in self.workers if project in one.projects()), None), "a worker")

    def status(self, project):
        """The report that `quorum status --json` prints, without starting a process."""
        return {"caught_up": False, "faults": [], **self.store.project(project).report}

    def caught_up(self, project, since):
        status = self.status(project)
        assert UNEXPECTED_FAULT not in status["faults"], self.logs()
        if status.get("synced_at", 0) < since:
            # As the Start Training button does, so that this does not rest on the next poll.
            with suppress(httpx.TransportError):
                httpx.post(f"{self.url}/webhook", json={"action": "START_TRAINING", "project": project})
            return False
        return status["caught_up"]

    def logs(self):
        return "\n".join(f"{one.log}:\n{one.log.read_text(errors='replace')}" for one in self.processes)
