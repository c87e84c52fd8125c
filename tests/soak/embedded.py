"""One `quorum serve` on SQLite, driven like a cluster. Nothing here starts a command, which would take a second."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from label_studio_quorum.label_studio.connecting import connect_backend
from label_studio_quorum.label_studio.project import Project
from label_studio_quorum.store.database import Store
from tests.cluster.harness import Cluster, Process
from tests.harness import Quorum, wait_for


class Embedded(Cluster):
    def __init__(self, studio, folder, **environment):
        Quorum.__init__(self, studio, folder, **environment)
        self.servers = self.workers = [Process(folder / "server", self.environment, self.port)]
        self.environment, self.log = self.servers[0].environment, self.servers[0].log
        self._admin, self._data = studio.admin, Path(self.environment["QUORUM_DATA_DIR"])

    def __enter__(self):
        self.start()
        return self

    @property
    def processes(self):
        return self.servers

    def start(self):
        self.servers[0].start()
        self.store = Store(self._data)

    def connect(self, project, **settings):
        connect_backend(Project(self._admin, project), self.url, settings, None)
        self.worker_of(project)
        return self.wait_until_caught_up(project)

    def backup(self):
        copy = sqlite3.connect(":memory:")
        with closing(sqlite3.connect(self._data / "quorum.sqlite3")) as live:
            live.backup(copy)
        return copy

    def restore(self, backup):
        """Leaves the server stopped."""
        self.kill()
        with closing(sqlite3.connect(self._data / "quorum.sqlite3")) as live:
            backup.backup(live)

    def start_without_its_store(self, project):
        """Returns the status, once it has found the project by itself and caught up."""
        self.store.engine.dispose()
        shutil.rmtree(self._data)
        self.start()
        wait_for(self.store.enrolled, "the project to be found again")
        return self.wait_until_caught_up(project)
