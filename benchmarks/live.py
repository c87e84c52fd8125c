"""What Quorum costs a real Label Studio, and how soon it acts, beside a backend that does nothing.

python -m benchmarks.live [--tasks 10000] [--seconds 300] [--parts votes routes idle commands labels]
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np

from benchmarks import stage
from label_studio_quorum.config import IDLE_SECONDS, POLL_SECONDS
from label_studio_quorum.demo.project import result_of
from label_studio_quorum.demo.studio import Studio, running_studio
from label_studio_quorum.demo.team import enrol
from label_studio_quorum.label_studio.project import QUEUE_SETTINGS, SECRET_HEADER, Project
from label_studio_quorum.label_studio.tasks import selection
from label_studio_quorum.store.database import Store
from tests.harness import Quorum, set_extra_params

ANNOTATORS = 5
PACE = 6.0
TURNS = 2
"""The two projects take turns, so that a slow minute of the machine falls on both."""
IDLE_POLLS = 24
PAGES = ("", "annotators", "annotators/0", "tasks", "settings")


@dataclass(frozen=True)
class Scene:
    studio: Studio
    quorum: Quorum
    accounts: list
    project: int
    twin: int
    """The same tasks and settings, with a backend that does nothing."""
    last_task: int
    requests: list
    seconds: float

    def row(self):
        return Store(Path(self.quorum.environment["QUORUM_DATA_DIR"])).project(self.project)

    def rest(self):
        since = time.time()
        while not ((report := self.row().report).get("caught_up") and report["synced_at"] > since):
            time.sleep(0.5)

    def work(self, project, seconds, seed):
        end = time.monotonic() + seconds
        return stage.label_all_tasks(project, self.accounts, PACE, lambda: time.monotonic() < end, seed)


def votes(scene):
    given = {scene.project: [], scene.twin: []}
    for turn in range(TURNS):
        for project, found in given.items():
            found += scene.work(project, scene.seconds / TURNS, turn)
            scene.rest()
    ours, theirs = (np.percentile([vote.seconds for vote in found], [50, 95]) for found in given.values())
    for name, one, other in zip(("median", "95th percentile"), ours, theirs, strict=True):
        print(f"Submit and next task, {name}: {one:.3f} s against {other:.3f} s, {one / other:.2f} times")
    slow = (f"{sum(vote.seconds > 1 for vote in found)} of {len(found)}" for found in given.values())
    print("Submit and next task, over a second:", " against ".join(slow))
    waits = []
    # A check's copy is neither reopened nor given a label.
    for vote in (vote for vote in given[scene.project] if vote.task <= scene.last_task):
        wrote = re.compile(f"(POST|PATCH) /api/tasks/{vote.task}/")
        ends = [one.ended for one in scene.requests if one.ended > vote.submitted - 0.05 and wrote.match(one.what)]
        waits += [min(ends) - vote.submitted] if ends else []
    median, high = np.percentile(waits, [50, 95], method="nearest")
    # People who ask at the same instant can be served one task, and the later vote may change nothing.
    print(f"Votes that needed no write, checks included: {len(given[scene.project]) - len(waits)}")
    print(f"From a vote to its write, {len(waits)} votes: median {median:.2f} s, 95th percentile {high:.2f} s")


def routes(scene):
    row, admin = scene.row(), scene.studio.admin
    [task] = admin.get("/api/tasks/", project=scene.project, page_size=1, page=600, include="id,data")["tasks"]
    calls = {
        "/webhook": {"action": "ANNOTATION_CREATED"},
        "/setup": {"project": f"{row.id}.1", "schema": row.label_config, "extra_params": "{}"},
        "/predict": {"project": f"{row.id}.1", "tasks": [task]},
    }
    seconds = {route: [] for route in calls}
    with ThreadPoolExecutor(1) as pool, httpx.Client(base_url=scene.quorum.url) as client:
        working = pool.submit(scene.work, scene.project, scene.seconds / 2, TURNS)
        while not working.done():
            for route, body in calls.items():
                began = time.monotonic()
                client.post(route, json=body, headers={SECRET_HEADER: row.secret}).raise_for_status()
                seconds[route].append(time.monotonic() - began)
                time.sleep(0.05)
    for route, times in seconds.items():
        median, high = 1000 * np.percentile(times, [50, 99])
        print(f"{route}, {len(times)} calls: median {median:.1f} ms, 99th percentile {high:.1f} ms")
    scene.rest()


def idle(scene):
    learnt = httpx.post(f"{scene.quorum.url}/setup", json=_setup(scene)).json()
    time.sleep(2 * POLL_SECONDS)
    first = len(scene.requests)
    time.sleep(IDLE_POLLS * POLL_SECONDS)
    sent = [one.what for one in scene.requests[first:]]
    retrained = learnt != httpx.post(f"{scene.quorum.url}/setup", json=_setup(scene)).json()
    writes = sum(not what.startswith("GET") for what in sent)
    print(f"Idle: {len(sent) / IDLE_POLLS:.2f} requests a poll, {writes} writes, retrained: {retrained}")


def commands(scene):
    out = Path(scene.quorum.environment["QUORUM_DATA_DIR"]).parent
    lines = [["--help"], *([name, scene.project] for name in ("status", "doctor"))]
    lines += [
        ["export", scene.project, *more] for more in (["--out", out / "a.csv"], ["--model", out / "a.safetensors"])
    ]
    for line in lines:
        print(f"quorum {line[0]} {' '.join(map(str, line[2:3]))}: {_timed(scene.quorum.run, *line):.2f} s")
    with httpx.Client(headers={"Authorization": f"Bearer {scene.studio.password}"}) as client:
        home = f"{scene.quorum.url}/dashboard/projects/{scene.project}/"
        slowest = max(_timed(lambda page=page: client.get(home + page).raise_for_status()) for page in PAGES)
    print(f"The slowest page of the dashboard: {slowest:.2f} s")


def labels(scene):
    admin, project = scene.studio.admin, Project(scene.studio.admin, scene.project)

    def machine_labels(on):
        # A loose limit only shortens the audit.
        set_extra_params(
            SimpleNamespace(admin=admin, id=scene.project), auto_label=on, auto_label_error=0.2, check_rate=0
        )

    def settle(on):
        """The seconds from saving the setting to the end of Quorum's last write."""
        began = time.monotonic()
        machine_labels(on)
        while bool(scene.row().report["sources"]["machine"]) != on:
            time.sleep(0.2)
        scene.rest()
        return max(one.ended for one in scene.requests if not one.what.startswith("GET")) - began

    machine_labels(True)
    stage.label_all_tasks(scene.project, scene.accounts, 1, lambda: not scene.row().report["sources"]["machine"])
    scene.rest()
    print(f"Taking the machine labels back: {settle(False):.1f} s")
    ours, count = settle(True), scene.row().report["sources"]["machine"]
    left = [version for version in project.models().versions if "-final-" in version]

    twin = Project(admin, scene.twin)
    twin.remove_backends(twin.models().backends, "")
    ids = [stamp.id for stamp in twin.tasks.stamps(None) if not stamp.is_labeled][:count]

    def bulk_route():
        twin.import_predictions(
            [{"task": id, "model_version": "bulk", "score": 1, "result": result_of(stage.LABELS[0])} for id in ids]
        )
        admin.post(
            "/api/dm/actions",
            {**selection(ids), "model_version": "bulk"},
            id="predictions_to_annotations",
            project=twin.id,
        )
        admin.delete(f"/api/projects/{twin.id}/model-versions/", {"model_version": "bulk"})

    theirs = _timed(bulk_route)
    print(f"Writing {count:,} machine labels: {ours:.1f} s, with {len(left)} temporary versions left")
    print(f"Label Studio's own route for {len(ids):,}: {theirs:.1f} s. Quorum takes {ours / theirs:.2f} times that")


def _setup(scene):
    return {"project": f"{scene.project}.1", "schema": scene.row().label_config, "extra_params": "{}"}


def _timed(work, *arguments):
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


def _twin(admin, tasks, accounts, backend):
    twin = Project(admin, stage.large_project(admin, tasks, accounts))
    admin.post("/api/ml/", {"project": twin.id, "url": backend, "title": "Nothing"})
    head = [stamp.id for stamp in twin.tasks.stamps(None) if not stamp.is_labeled][:200]
    twin.import_predictions([{"task": id, "model_version": "order", "score": 0.5, "result": []} for id in head])
    twin.change({**QUEUE_SETTINGS, "model_version": "order"})
    return twin.id


PARTS = {part.__name__: part for part in (idle, votes, routes, commands, labels)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=300, help="of work on each project")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--requests", type=Path, help="a file for the list of Quorum's requests")
    options, requests = parser.parse_args(), []
    waits = {"QUORUM_POLL_SECONDS": str(POLL_SECONDS), "QUORUM_IDLE_SECONDS": str(IDLE_SECONDS)}
    with (
        tempfile.TemporaryDirectory() as folder,
        running_studio(Path(folder, "studio")) as studio,
        stage.serving(stage.doing_nothing) as nothing,
        stage.serving(stage.recording(studio.url, requests)) as recorded,
        Quorum(replace(studio, url=recorded), Path(folder, "quorum"), **waits) as quorum,
    ):
        accounts = [enrol(studio, f"careful-{number}") for number in range(ANNOTATORS)]
        twin = _twin(studio.admin, options.tasks, accounts, nothing)
        project = stage.large_project(studio.admin, options.tasks, accounts)
        last_task = max(Project(studio.admin, project).end_tasks(1))
        scene = Scene(studio, quorum, accounts, project, twin, last_task, requests, options.seconds)
        print(f"{options.tasks:,} tasks. quorum connect: {_timed(quorum.connect, project, ['auto_label=false']):.1f} s")
        scene.rest()
        try:
            for name in (name for name in PARTS if name in options.parts):
                PARTS[name](scene)
            if "commands" in options.parts:
                print(f"quorum detach: {_timed(quorum.run, 'detach', project):.1f} s")
        finally:
            if options.requests:
                lines = (f"{one.began:.2f}\t{one.ended - one.began:.2f}\t{one.what}\n" for one in requests)
                options.requests.write_text("".join(lines))


if __name__ == "__main__":
    main()
