"""Simulated annotators who work at once, each under their own account, with the requests of "Label All Tasks"."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any

import httpx

from label_studio_quorum.demo.project import Project, result_of
from label_studio_quorum.demo.studio import Studio
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.accounts import log_in, sign_up
from label_studio_quorum.label_studio.client import parsed
from label_studio_quorum.replay.crowd import Crowd

RESTART_SECONDS = 0.7
"""How long someone whose stream has ended waits before starting it again."""
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Account:
    email: str
    id: int
    session: httpx.Client = field(repr=False)


@dataclass(frozen=True)
class Answer:
    """What one annotator was served, and what they submitted."""

    annotator: int
    task: int
    clip: int
    predictions: list[dict[str, Any]]
    label: str
    annotation: dict[str, Any]


def enrol(studio: Studio, name: str) -> Account:
    """Log in as `name`@example.com, with the admin's password, signing up first if need be."""
    email = f"{name}@example.com"
    if not any(user["email"] == email for user in studio.admin.get("/api/users")):
        sign_up(studio.admin, email, studio.password)
    session = log_in(studio.url, email, studio.password)
    return Account(email, parsed(session.get("/api/current-user/whoami"))["id"], session)


class Team:
    """Annotator `n` of `crowd` works as `accounts[n]`, and spends `pace` seconds on a clip."""

    def __init__(self, project: Project, crowd: Crowd, accounts: Sequence[Account], pace: float = 0.0) -> None:
        self.project = project
        self.crowd = crowd
        self.accounts = tuple(accounts)
        self.pace = pace
        self.answers: list[Answer] = []
        self.vanished: list[int] = []
        """Tasks that were deleted between being served and being answered."""
        self._heard = [Counter[int]() for _ in accounts]

    def work(
        self,
        caught_up: Callable[[float], bool] = lambda since: True,
        limit: int = sys.maxsize,
        only: Sequence[int] | None = None,
    ) -> list[Answer]:
        """Work until `limit` more answers are in, or nobody is served a task although the backend has caught up.

        `caught_up` is given the time of the last answer. `only` names the annotators who turn up. Returns the new
        answers. Nobody is left holding a task.
        """
        annotators = range(len(self.accounts)) if only is None else only
        first, since = len(self.answers), time.time()
        settled = False
        while (done := len(self.answers) - first) < limit:
            if self._work_until_streams_end(annotators, limit - done):
                since = time.time()
            elif settled:
                break
            elif time.time() - since > PATIENCE_SECONDS:
                raise QuorumError(f"the team has had no work for {PATIENCE_SECONDS} s, and Quorum has not caught up")
            else:
                time.sleep(RESTART_SECONDS)
            # Asked before the streams are tried again, since catching up may reopen tasks.
            settled = len(self.answers) - first < limit and caught_up(since)
        return self.answers[first:]

    def next_task(self, annotator: int) -> dict[str, Any] | None:
        """Take the lock on the next task of the stream. It holds until the task is answered."""
        query: dict[str, str | int] = {"id": "next_task", "project": self.project.id}
        reply = self.accounts[annotator].session.post("/api/dm/actions", params=query, json={})
        return None if reply.status_code == 404 else dict(parsed(reply))

    def answer(self, annotator: int, task: dict[str, Any]) -> Answer | None:
        served_at = time.time()
        time.sleep(self.pace)
        clip, heard = self.project.clip_of(task), self._heard[annotator]
        label = self.project.clips.labels[self.crowd.answer(annotator, clip, heard[clip], heard.total())]
        heard[clip] += 1
        form = {"result": result_of(label), "lead_time": time.time() - served_at, "project": self.project.id}
        if lock := task.get("unique_lock_id"):
            form["unique_id"] = lock
        # The form starts as a copy of the prediction, even an empty one, and is refused if that has since been deleted.
        if task["predictions"]:
            form["parent_prediction"] = task["predictions"][0]["id"]
        reply = self.accounts[annotator].session.post(f"/api/tasks/{task['id']}/annotations", json=form)
        if reply.status_code == 404:
            self.vanished.append(task["id"])
            return None
        answer = Answer(annotator, task["id"], clip, task["predictions"], label, parsed(reply))
        self.answers.append(answer)
        return answer

    def _work_until_streams_end(self, annotators: Sequence[int], limit: int) -> int:
        """Returns how many answers came in. Whoever runs out keeps trying while a colleague has work."""
        before, busy, over = len(self.answers), set(annotators), threading.Event()
        # A turn is taken before asking for a task, so that nobody is served one that they may not answer.
        turns = threading.Semaphore(limit)

        def label_all_tasks(annotator: int) -> None:
            while not over.is_set():
                if not turns.acquire(timeout=RESTART_SECONDS):
                    continue
                if task := self.next_task(annotator):
                    busy.add(annotator)
                else:
                    busy.discard(annotator)
                if not (task and self.answer(annotator, task)):
                    turns.release()
                if not busy or len(self.answers) - before == limit:
                    over.set()
                if not task:
                    over.wait(RESTART_SECONDS)

        with ThreadPoolExecutor(len(annotators)) as pool:
            try:
                for stream in as_completed([pool.submit(label_all_tasks, annotator) for annotator in annotators]):
                    stream.result()
            finally:
                over.set()
        return len(self.answers) - before
