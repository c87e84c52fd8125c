"""A team labels a project while every part around it fails. The seed fixes the faults' order, but not their timing."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

from label_studio_quorum.demo.project import create_project, is_check, result_of
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.demo.team import enrol
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.connecting import connect_backend
from label_studio_quorum.label_studio.project import Project
from tests.e2e.observing import tasks_of
from tests.harness import wait_for
from tests.soak.people import ACCURACIES, People
from tests.soak.promises import THEIR_VERSION, assert_promises
from tests.soak.proxies import WRITES, BackendProxy, StudioProxy

CLIPS = 18
BACKLOG = 24
AMBUSH_SECONDS = 5


@dataclass(frozen=True)
class Size:
    tasks: int
    """At the start. More are imported whenever the queue is about to run out."""
    kills: int
    restarts: int
    """Of each of Label Studio, Redis and PostgreSQL."""
    backlogs: int
    pace: float
    settings: dict


class Soak:
    """`restarts` restart the parts around Quorum, by name. `install(**environment)` is a `Cluster` to be entered."""

    def __init__(self, studio, folder, install, restarts, size, seed):
        self.studio, self.folder, self.install, self.restarts = studio, folder, install, restarts
        self.size, self.seed = size, seed
        self.random = random.Random(seed)
        self.done = Counter()
        self.imported = {}
        self._killing = threading.Lock()

    def run(self):
        """Raises if a promise is broken, and returns what happened."""
        before = self._create_project()
        with ExitStack() as stack:
            self.gate = stack.enter_context(StudioProxy(self.studio.url, self.seed))
            self.quorum = stack.enter_context(self.install(LABEL_STUDIO_URL=self.gate.url))
            self.front = stack.enter_context(BackendProxy([one.url for one in self.quorum.servers], self.seed))
            self.gate.faulty = self.front.faulty = True
            self._set(self.size.settings)
            # Until then, the team's own rule would finish tasks.
            wait_for(lambda: self._settings()["maximum_annotations"] == 1, "the take-over")
            with self.people:
                self._wreak_havoc()
                self.gate.calm()
                self.front.calm()
                self.quorum.start()
                self._work_until_a_check()
                self._finish()
            self._release_checks()
            sources = assert_promises(self.project, self.people, self.quorum.store, self.imported, CLIPS)
            writes = self.gate.writes.copy()
            self._assert_at_rest()
            self.quorum.run("detach", self.project.id)
            assert self._settings() == before, "detach did not restore the team's settings"
            assert "Traceback" not in (logs := self.quorum.logs()), logs[logs.find("Traceback") :][:5000]
        on_checks = sum(one.task not in self.imported for one in self.people.submitted)
        assert on_checks, "no check was answered"
        assert writes["bulk labels"], "no labels were written in bulk"
        work = {"tasks": len(self.imported), "answers": len(self.people.submitted), "of these, to checks": on_checks}
        faults = self.done + self.gate.counts + self.front.counts
        return {"work": work, "faults": dict(faults), "writes": dict(writes), "final labels": dict(sources)}

    def _create_project(self):
        clips = generate_clips(self.folder / "clips", CLIPS, self.seed)
        settings = {"maximum_annotations": 3, "skip_queue": "REQUEUE_FOR_ME"}
        self.project = project = create_project(self.studio.admin, f"Soak {self.seed}", clips, **settings)
        self._import(0)
        rows = [
            {"task": id, "model_version": THEIR_VERSION, "result": result_of(clips.labels[0])}
            for id, _ in self.imported
        ]
        project.admin.post(f"/api/projects/{project.id}/import/predictions", rows)
        project.admin.patch(f"/api/projects/{project.id}/", {"model_version": THEIR_VERSION})
        self._import(self.size.tasks - CLIPS)
        accounts = [enrol(self.studio, f"soak-{n}") for n in range(len(ACCURACIES))]
        self.people = People(project, accounts, self.seed, self.size.pace)
        return self._settings()

    def _import(self, count):
        """Tasks share a few clips, so that little time goes on features."""
        admin, id, first = self.project.admin, self.project.id, len(self.imported)
        sounds = [data["audio"] for data in self.imported.values()][:CLIPS]
        if count:
            admin.post(
                f"/api/projects/{id}/import",
                [{"audio": sounds[n % CLIPS], "n": n} for n in range(first, first + count)],
            )
        for task in Project(admin, id).tasks.changed(None):
            if not is_check({"meta": task.meta}):
                self.imported.setdefault((task.stamp.id, task.stamp.created_at), task.data)
        assert len(self.imported) == (first + count or CLIPS), "an import was lost or doubled"

    def _settings(self):
        return Project(self.project.admin, self.project.id).details().settings

    def _set(self, values):
        def saved():
            try:
                return connect_backend(Project(self.project.admin, self.project.id), self.front.url, values, None)
            except QuorumError:
                # Label Studio refuses the form while no server answers it.
                return False

        wait_for(saved, "the settings to be saved")

    def _wreak_havoc(self):
        size = self.size
        others = [*self.restarts] * size.restarts + ["backlog"] * size.backlogs
        steps = [*others, *(("kill", "ambush")[n % 2] for n in range(size.kills))]
        self.random.shuffle(steps)
        if size.settings.get("auto_label", True):
            steps.insert(3 * len(steps) // 4, "machine labels")
        for step in steps:
            self.people.require_working()
            if self.project.open_tasks() < (BACKLOG + 6 if step == "backlog" else 4):
                self._import(BACKLOG + 6)
            if step in self.restarts:
                self.restarts[step]()
                self.done[f"restarts of {step}"] += 1
            else:
                {"kill": self._kill, "ambush": self._ambush, "backlog": self._backlog, "machine labels": self._flip}[
                    step
                ]()
            self._revive()

    def _revive(self):
        for process in self.quorum.processes:
            process.start(wait=False)
        for process in self.quorum.processes:
            try:
                process.start()
            except QuorumError:
                # One that starts while PostgreSQL is away exits, and its supervisor starts it again.
                assert "cannot open" in process.output(), process.output()
                process.kill()
                process.start()

    def _kill(self):
        process, pause = self.random.choice(self.quorum.processes), self.random.uniform(0, 3)
        time.sleep(pause)
        process.kill()
        self.done["kills"] += 1

    def _ambush(self, kinds=None, seconds=AMBUSH_SECONDS):
        """Kill the project's worker while a write of its is on the way: lost, landed, or yet to land."""
        wanted, sprung = kinds or self.random.sample(sorted(WRITES), 4), threading.Event()
        fate, patient_until = self.random.choice(("lost", "landed", "late")), time.monotonic() + seconds

        spared = self.gate.writes.total() + (0 if kinds else self.random.randrange(8))

        def intercept(request, forward):
            is_wanted = request.write in wanted and self.gate.writes.total() >= spared
            is_prey = is_wanted or (request.write and time.monotonic() > patient_until)
            if not (is_prey and self._killing.acquire(blocking=False)):
                return forward()
            self.gate.intercept = innocent
            if fate == "landed":
                forward()
            for worker in self.quorum.workers:
                if worker.projects():
                    worker.kill()
                    self.done.update(("kills", "kills in the middle of a write"))
            if fate == "late":
                self.gate.later(forward)
            sprung.set()
            return None

        innocent, self.gate.intercept = self.gate.intercept, intercept
        # If nothing is being written, there is nothing left to label.
        wait_for(lambda: sprung.wait(seconds + AMBUSH_SECONDS) or self._import(BACKLOG), "a write")
        self.gate.intercept = innocent
        self._killing.release()

    def _backlog(self):
        """With no worker, answers pile up, and their labels are then written in bulk."""
        for worker in self.quorum.workers:
            worker.kill()
            self.done["kills"] += 1
        since, enough = time.time(), len(self.people.submitted) + BACKLOG
        pace, self.people.pace = self.people.pace, 0
        wait_for(lambda: len(self.people.submitted) >= enough or min(self.people.found_nothing_at) > since, "a backlog")
        self.people.pace = pace
        for worker in self.quorum.workers:
            worker.start(wait=False)
        self._ambush(["bulk labels"], 3 * AMBUSH_SECONDS)

    def _flip(self):
        """Take the machine labels back, and give them again."""
        pace, self.people.pace = self.people.pace, 1

        def given():
            sources, waiting = self.quorum.status(self.project.id)["sources"], self.project.open_tasks()
            if sources["machine"] <= BACKLOG and waiting < BACKLOG:
                self._import(self.size.tasks // 2)
            return sources["machine"] > BACKLOG and waiting < sources["guess"] + BACKLOG

        wait_for(given, "machine labels")
        self.people.pace = pace
        self._set({"auto_label": False})
        self._ambush(["bulk removal"], 3 * AMBUSH_SECONDS)
        self._revive()
        wait_for(lambda: self.gate.writes["bulk removal"], "the machine labels to be taken back")
        self._set({"auto_label": True})
        self._ambush(["bulk labels"], 3 * AMBUSH_SECONDS)

    def _work_until_a_check(self):
        """In a short run the faults may be over before anyone is due a repeat."""

        def answered():
            if any(one.task not in self.imported for one in self.people.submitted):
                return True
            if self.project.open_tasks() < BACKLOG:
                self._import(BACKLOG)
            return False

        self.people.pace = 0.5
        wait_for(answered, "a check to be answered")

    def _finish(self):
        def nothing_left():
            self.people.require_working()
            answers, status = len(self.people.submitted), self.quorum.wait_until_caught_up(self.project.id)
            since = time.time()
            wait_for(
                lambda: min(self.people.found_nothing_at) > since or len(self.people.submitted) > answers, "the team"
            )
            return len(self.people.submitted) == answers and not status["open"]

        self.people.pace = 0
        wait_for(nothing_left, "the last task to close")

    def _release_checks(self):
        """A withdrawn check that may be on someone's screen stays until they answer again, so everyone does."""

        def copies():
            return [task for task in tasks_of(self.project).values() if is_check(task)]

        wait_for(lambda: not any(copy["annotations"] or not copy["is_labeled"] for copy in copies()), "checks to end")
        if copies():
            for annotator, task in zip(range(len(ACCURACIES)), tasks_of(self.project).values(), strict=False):
                self.people.answer(annotator, task)
            with self.people:
                self._finish()
        wait_for(lambda: not copies(), "the checks to be deleted")
        self.quorum.wait_until_caught_up(self.project.id)

    def _assert_at_rest(self):
        """Neither a worker that has the project in memory writes anything, nor one that has to load it."""
        writes = self.gate.writes.copy()
        self.quorum.wait_until_caught_up(self.project.id)
        self.quorum.worker_of(self.project.id).kill()
        self.quorum.start()
        self.quorum.wait_until_caught_up(self.project.id)
        assert self.gate.writes == writes, f"a further sync wrote {self.gate.writes - writes}"
