"""Simulated annotators who keep working whatever is down, and remember all that they submitted."""

import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx

from label_studio_quorum.demo.project import result_of
from label_studio_quorum.demo.team import PATIENCE_SECONDS, RESTART_SECONDS

SKIP_CHANCE = 0.02
ACCURACIES = (0.97, 0.95, 0.95, 0.8)


def persist(send):
    """Send a request until Label Studio answers it. Returns the reply, and whether an earlier try may have landed."""
    deadline, again = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        with suppress(httpx.TransportError):
            if not (reply := send()).is_server_error:
                return reply, again
        assert time.monotonic() < deadline, "Label Studio has not come back"
        again = True
        time.sleep(0.5)


@dataclass(frozen=True)
class Submission:
    author: int
    task: tuple[int, str]
    """Its id and creation time, since SQLite gives an id out again."""
    label: str | None
    """None for a skip."""
    annotation: dict | None
    """As Label Studio acknowledged it. None if that reply was lost."""


class People:
    """They work inside a `with` block. `pace` is the mean of the seconds that one of them spends on a task."""

    def __init__(self, project, accounts, seed, pace):
        self.project, self.accounts, self.pace = project, accounts, pace
        self.submitted = []
        self.refused = []
        self.found_nothing_at = [0.0] * len(accounts)
        """When each last asked for a task and got none."""
        self._random = [random.Random(f"{seed} {annotator}") for annotator in range(len(accounts))]
        self._over = threading.Event()

    def __enter__(self):
        self._over.clear()
        self._pool = ThreadPoolExecutor(len(self.accounts))
        self._streams = [self._pool.submit(self._work, annotator) for annotator in range(len(self.accounts))]
        return self

    def __exit__(self, *_):
        self._over.set()
        self._pool.shutdown()
        self.require_working()

    def require_working(self):
        for stream in self._streams:
            if stream.done():
                stream.result()

    def answer(self, annotator, task, may_skip=False):
        account, clips, luck = self.accounts[annotator], self.project.clips, self._random[annotator]
        is_right = luck.random() < ACCURACIES[annotator]
        label = clips.labels[clips.truth[self.project.clip_of(task)]] if is_right else luck.choice(clips.labels)
        # With the id, Label Studio refuses a second try of what has landed.
        form = {"result": result_of(label), "lead_time": 1.0, "unique_id": str(uuid.uuid4())}
        if may_skip and luck.random() < SKIP_CHANCE:
            label, form = None, form | {"result": [], "was_cancelled": True}
        if task.get("predictions"):
            form["parent_prediction"] = task["predictions"][0]["id"]
        reply, again = persist(lambda: account.session.post(f"/api/tasks/{task['id']}/annotations/", json=form))
        acknowledged = reply.json() if reply.is_success else None
        submission = Submission(account.id, (task["id"], task["created_at"]), label, acknowledged)
        # A check may be gone by the second try because the first has landed. The final count tells.
        landed = reply.is_success or reply.status_code == 409 or (again and reply.status_code == 404)
        (self.submitted if landed else self.refused).append(submission)

    def _work(self, annotator):
        session, query = self.accounts[annotator].session, {"id": "next_task", "project": self.project.id}
        while not self._over.is_set():
            asked_at = time.time()
            reply, _ = persist(lambda: session.post("/api/dm/actions", params=query, json={}))
            if reply.status_code == 404:
                self.found_nothing_at[annotator] = asked_at
                self._over.wait(2 * RESTART_SECONDS)
            else:
                time.sleep(self._random[annotator].uniform(0, 2 * self.pace))
                self.answer(annotator, reply.raise_for_status().json(), may_skip=True)
