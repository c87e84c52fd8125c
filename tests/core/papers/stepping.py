"""A project that a test moves on by hand, as the live backend would."""

from dataclasses import replace

import numpy as np

from label_studio_quorum.core.methods import decide, learn, learning_is_due
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.core.state import State
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, project, with_votes, written


def slope(tasks, points, noise=0.1, seed=0):
    """True points of a scale, and features of which four rise with them."""
    rng = np.random.default_rng(seed)
    truth, values = rng.integers(points, size=tasks), rng.normal(size=(tasks, 8))
    values[:, :4] = truth[:, None] / points + noise * values[:, :4]
    return truth, Features(values.astype(np.float32), np.ones(tasks, dtype=bool))


class Live:
    """`tasks` of a supply of 400, in four labels, have been imported."""

    def __init__(self, tasks, distance=3.0, **keys):
        self.truth, self._supply = clusters(400, 4, distance=distance)
        self.snapshot, self.state, self.now, self.trainings = project(0), State(), 0.0, 0
        self.import_tasks(tasks)
        self.set(**keys)

    def set(self, **keys):
        self.settings = Settings(**keys)
        self.restart()

    def restart(self):
        self.state = State.model_validate_json(self.state.model_dump_json())
        self.model = learn(self.snapshot, self.settings)

    def import_tasks(self, count, known=True):
        old = self.snapshot
        before = len(old.tasks.deleted)
        tasks = project(before + count).tasks
        tasks.source[:before], tasks.label[:before] = old.tasks.source, old.tasks.label
        flags = np.append(old.features.known if before else np.empty(0, bool), np.full(count, known))
        self.snapshot = replace(old, tasks=tasks, features=Features(self._supply.values[: before + count], flags))

    def decide(self):
        """With the model that there is."""
        self.plan, self.state = decide(self.snapshot, self.model, self.state, self.settings, self.now)
        self.snapshot = written(self.snapshot, self.plan)
        return self.plan

    def settle(self):
        """Decide and learn until nothing more is due, and return the queue."""
        self.decide()
        while learning_is_due(self.model, self.snapshot, self.settings, self.state):
            self.model, self.trainings = learn(self.snapshot, self.settings), self.trainings + 1
            self.decide()
        return self.plan.queue

    def answer(self, tasks, annotator=0):
        self.snapshot = with_votes(self.snapshot, [(task, annotator, self.truth[task]) for task in tasks])

    def work(self, rounds=1000):
        """One annotator answers whole queues correctly. Returns their lengths."""
        sizes = []
        while len(queue := self.settle()) and len(sizes) < rounds:
            sizes.append(len(queue))
            self.answer(queue)
        return sizes

    def having(self, source):
        return np.flatnonzero(self.plan.source == source)
