"""What tests against a real Label Studio are built from. conftest.py hands these out as fixtures."""

import json
import time
from pathlib import Path

from sqlalchemy import select

from label_studio_quorum.demo.backend import Backend
from label_studio_quorum.demo.project import is_check
from label_studio_quorum.demo.studio import VERSION
from label_studio_quorum.demo.team import PATIENCE_SECONDS
from label_studio_quorum.store.database import existing_store
from label_studio_quorum.store.tables import CheckRow

RELEASE = tuple(map(int, VERSION.split(".")[:2]))
"""Of the Label Studio under test, such as (1, 23)."""
EXAMPLES = Path(__file__).parents[1] / "examples"


def wait_for(condition, what):
    """Poll until `condition()` is truthy, and return it. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.3)
    return found


def set_extra_params(project, **settings):
    """Replace the project's settings, as saving the form under Settings > Model does."""
    [backend] = project.admin.get("/api/ml/", project=project.id)
    form = {"url": backend["url"], "project": project.id, "extra_params": json.dumps(settings)}
    project.admin.patch(f"/api/ml/{backend['id']}", form)


class Quorum(Backend):
    """A real `quorum serve`. Projects are named by id."""

    def kill(self):
        """SIGKILL. `start()` brings it back on the same port and state."""
        self.server.kill()

    def wait_until_caught_up(self, project):
        """Wait until Quorum has acted on all that has happened so far, and return its status."""
        since = time.time()
        wait_for(lambda: self.caught_up(project, since), "Quorum to catch up")
        return self.status(project)

    def wait_until_checks_are_removed(self, project):
        """But for any that is kept because its annotator asked for a task, which SQLite's retries may have held up."""
        store = existing_store(Path(self.environment["QUORUM_DATA_DIR"]), self.environment.get("QUORUM_DATABASE_URL"))

        def are_removed():
            with store.session() as session:
                held = set(session.scalars(select(CheckRow.id).where(CheckRow.held_since.is_not(None))))
            return all(task["id"] in held and not task["annotations"] for task in project.tasks() if is_check(task))

        wait_for(are_removed, "the checks to be removed")
        store.engine.dispose()

    def finish(self, team, **options):
        """Let `team` work until nothing is left for it, and return the new answers."""
        return team.work(lambda since: self.caught_up(team.project.id, since), **options)
