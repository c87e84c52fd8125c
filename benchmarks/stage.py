"""What the live benchmark is staged with: large projects, simulated annotators and a record of Quorum's requests."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import numpy as np
from werkzeug import Request, Response
from werkzeug.serving import make_server

from benchmarks.synthetic import clusters, label_names
from label_studio_quorum.demo.processes import LOOPBACK
from label_studio_quorum.demo.project import label_config, result_of
from label_studio_quorum.label_studio.client import parsed

LABELS = label_names(5)
CAREFUL = 0.95
FINISHED_BEFORE = 500
"""Tasks that come with two votes, so that there is a model to train from the start."""
IMPORTED_AT_ONCE = 10_000


@dataclass(frozen=True)
class Timed:
    """A request, in seconds of `time.monotonic`."""

    began: float
    ended: float
    what: str


@dataclass(frozen=True)
class Vote:
    task: int
    submitted: float
    """When Label Studio had taken it."""
    seconds: float
    """For the submit and the next task."""


@contextmanager
def serving(answer):
    """Yields the address of a server that answers each request with `answer(request)`."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(LOOPBACK, 0, Request.application(answer), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://{LOOPBACK}:{server.port}"
    finally:
        server.shutdown()


def doing_nothing(request):
    return Response('{"status": "UP", "model_version": "none", "results": []}', mimetype="application/json")


def recording(url, record):
    """An `answer` that passes each request on to `url`, and adds it to `record`."""
    client = httpx.Client(base_url=url, timeout=None)

    def answer(request):
        began = time.monotonic()
        reply = client.request(
            request.method, request.full_path, headers=[*request.headers], content=request.get_data()
        )
        record.append(Timed(began, time.monotonic(), f"{request.method} {request.path}"))
        headers = [
            pair for pair in reply.headers.multi_items() if not pair[0].startswith(("content-l", "transfer", "date"))
        ]
        return Response(reply.content, reply.status_code, headers)

    return answer


def large_project(admin, tasks, accounts, seed=0):
    """Its tasks carry vectors, so that the time goes on learning and not on decoding. Returns its id."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(LABELS), size=tasks)
    vectors = clusters(truth, 6, rng).values.astype(float).round(2).tolist()
    config = label_config(LABELS).replace("<Audio", "<Video")
    project = admin.post("/api/projects/", {"title": f"{tasks:,} tasks", "label_config": config})["id"]
    rows = [
        {"data": {"audio": f"/{label}.mp4", "embedding": vector}} for label, vector in zip(truth, vectors, strict=True)
    ]
    for row in rows[: min(FINISHED_BEFORE, tasks // 5)]:
        voters = (accounts[at] for at in rng.choice(len(accounts), 2, replace=False))
        row["annotations"] = [
            {"completed_by": one.id, "result": answer_to(row, rng), "ground_truth": False} for one in voters
        ]
    for start in range(0, tasks, IMPORTED_AT_ONCE):
        admin.post(f"/api/projects/{project}/import", rows[start : start + IMPORTED_AT_ONCE])
    return project


def answer_to(task, rng):
    right = int(task["data"]["audio"][1:].partition(".")[0])
    return result_of(LABELS[right if rng.random() < CAREFUL else rng.integers(len(LABELS))])


def label_all_tasks(project, accounts, pace, go_on, seed=0):
    """Simulated annotators work at once while `go_on()`, about `pace` seconds a task. Returns their votes."""

    def work(number):
        session, rng, votes = accounts[number].session, np.random.default_rng([seed, number]), []

        def next_task():
            reply = session.post("/api/dm/actions", params={"id": "next_task", "project": project}, json={})
            return None if reply.status_code == 404 else parsed(reply)

        task = next_task()
        time.sleep(pace * rng.random())
        while task or go_on():
            if task is None:
                time.sleep(1)
                task = next_task()
                continue
            time.sleep(pace * rng.uniform(0.5, 1.5))
            began, id = time.monotonic(), task["id"]
            parsed(
                session.post(f"/api/tasks/{id}/annotations", json={"result": answer_to(task, rng), "lead_time": pace})
            )
            submitted = time.monotonic()
            if not go_on():
                break
            task = next_task()
            votes.append(Vote(id, submitted, time.monotonic() - began))
        return votes

    with ThreadPoolExecutor(len(accounts)) as pool:
        return [vote for votes in pool.map(work, range(len(accounts))) for vote in votes]
