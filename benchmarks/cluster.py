"""The figures in docs/operating.md, on Linux: python -m benchmarks.cluster [--tasks N]"""

import random
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import typer
from sqlalchemy import text

from label_studio_quorum.demo.studio import running_studio
from label_studio_quorum.demo.team import enrol
from tests.cluster.harness import Cluster
from tests.cluster.servers import Postgres, Redis
from tests.harness import wait_for

WORDS = {"good": ["fine", "lovely", "superb", "warm", "clever"], "bad": ["dull", "awful", "cold", "tired", "clumsy"]}
CHOICES = "".join(f'<Choice value="{label}"/>' for label in WORDS)
CONFIG = f'<View><Text name="text" value="$text"/><Choices name="label" toName="text">{CHOICES}</Choices></View>'
VOTES, REQUESTS, POLL_SECONDS = 60, 300, 5


def main(tasks: int = 10_000):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        studio, postgres, redis = map(stack.enter_context, (running_studio(folder / "studio"), Postgres(), Redis()))
        poll = {"QUORUM_POLL_SECONDS": str(POLL_SECONDS), "QUORUM_IDLE_SECONDS": "300"}
        measure(studio, stack.enter_context(Cluster(studio, folder, postgres, redis, servers=1, **poll)), tasks)


def measure(studio, cluster, count):
    rng, admin, annotator = random.Random(0), studio.admin, enrol(studio, "careful-1")
    labels = rng.choices(list(WORDS), k=count)
    data = [{"text": f"Review {n}: {' and '.join(rng.sample(WORDS[label], 2))}"} for n, label in enumerate(labels)]
    project = admin.post("/api/projects/", {"title": "Reviews", "label_config": CONFIG})["id"]
    ids = admin.post(f"/api/projects/{project}/import", data, return_task_ids="true")["task_ids"]
    unanswered = list(zip(ids, labels, strict=True))

    def seconds_to_label():
        task, label = unanswered.pop()
        result = [{"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": [label]}}]
        annotator.session.post(f"/api/tasks/{task}/annotations/", json={"result": result}).raise_for_status()
        began = time.time()
        while len(admin.get(f"/api/tasks/{task}/annotations/")) < 2:
            time.sleep(0.1)
        return time.time() - began

    show_memory("no project", cluster)
    cluster.connect(project, ["check_rate=0", "auto_label=false"])
    while cluster.status(project).get("features", {}).get("done") != count:
        time.sleep(1)
    cluster.wait_until_caught_up(project)
    show_times("vote to final label", [time.sleep(1) or seconds_to_label() for _ in range(VOTES)])

    body = {"project": project, "schema": CONFIG, "tasks": [{"id": ids[0], "data": data[0]}], "action": "ANNOTATION"}
    [secret] = (one["headers"] for one in admin.get("/api/webhooks/", project=project) if one["is_active"])
    with httpx.Client(base_url=cluster.url, headers=secret) as http:
        wait_for(lambda: http.post("/predict", json=body).json()["results"][0], "predictions")
        for route in ("/predict", "/setup", "/webhook"):
            replies = (http.post(route, json=body).raise_for_status() for _ in range(REQUESTS))
            show_times(route, [reply.elapsed.total_seconds() for reply in replies])
    show_memory(f"{count:,} tasks; the project's worker is first", cluster, cluster.worker_of(project))
    with cluster.store.engine.connect() as connection:
        print(f"database: {connection.scalar(text('SELECT pg_database_size(current_database())')) / 1e6:.0f} MB")

    faults = {"Redis": cluster.redis.restart, "PostgreSQL": cluster.postgres.restart}
    for name, fault in {**faults, "the worker": lambda: cluster.worker_of(project).kill()}.items():
        fault()
        print(f"first label after killing {name}: {seconds_to_label():.1f} s")


def show_times(what, seconds):
    print(f"{what}: median, 95% and 99% in ms: {np.percentile(seconds, [50, 95, 99]).round(3) * 1000}")


def show_memory(when, cluster, first=None):
    processes = [*cluster.servers, *sorted(cluster.workers, key=lambda worker: worker is not first)]
    peaks = (re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{one.pid}/status").read_text())[1] for one in processes)
    print(f"peak MB of the server and the workers, {when}: {[round(int(peak) * 1024 / 1e6) for peak in peaks]}")


if __name__ == "__main__":
    typer.run(main)
