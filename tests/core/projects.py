"""Small projects for the core's tests."""

from dataclasses import fields, replace

import numpy as np

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Snapshot, Tasks, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import some_of
from label_studio_quorum.settings import Settings

TEAM = ("careful", "careful", "careful", "sloppy", "random")


def names(labels):
    return tuple(f"label {number}" for number in range(labels))


def clusters(tasks, labels, seed=0, distance=6.0, shares=None):
    """True labels, and features that scatter around a centre for each."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(labels, tasks, p=shares)
    values = distance * np.eye(labels, 24)[truth] + rng.normal(size=(tasks, 24))
    return truth, Features(values.astype(np.float32), np.ones(tasks, dtype=bool))


def project(tasks, rows=(), labels=4, annotators=5, **options):
    """`rows` are (task, annotator, label). Everyone is active at time 0."""
    no, numbers, flags = np.zeros(tasks, dtype=bool), np.empty(0, dtype=np.int64), np.empty(0, dtype=bool)
    empty = Snapshot(
        labels=names(labels),
        tasks=Tasks(no, no, no, np.zeros(tasks, dtype=np.int64), np.full(tasks, NO_LABEL)),
        votes=Votes(numbers, numbers, numbers, np.empty(0), numbers, flags, flags),
        last_active=np.zeros(annotators),
        declined=np.empty((0, 2), dtype=np.int64),
    )
    return with_votes(replace(empty, **options), rows)


def with_votes(snapshot, rows, purpose=Purpose.ORDINARY, expert=False, prefilled=False):
    """The new votes follow the old ones, a millisecond apart."""
    task, annotator, label = np.array(list(rows), dtype=np.int64).reshape(-1, 3).T
    time = snapshot.votes.time.max(initial=0) + np.arange(1, len(task) + 1) / 1000
    new = Votes(task, annotator, label, time, *(np.full(len(task), value) for value in (purpose, expert, prefilled)))
    joined = (np.append(getattr(snapshot.votes, field.name), getattr(new, field.name)) for field in fields(Votes))
    return replace(snapshot, votes=Votes(*joined))


def keep_votes(snapshot, which):
    return replace(snapshot, votes=some_of(snapshot.votes, which))


def with_flag(snapshot, flag, tasks):
    marked = np.isin(np.arange(len(snapshot.tasks.deleted)), tasks)
    return replace(snapshot, tasks=replace(snapshot.tasks, **{flag: marked}))


def unanimous(tasks, annotators=(0, 1, 2)):
    """Votes that earn the annotators their trust. Each task's label is its number modulo four."""
    return [(task, annotator, task % 4) for task in tasks for annotator in annotators]


def written(snapshot, plan):
    return replace(snapshot, tasks=replace(snapshot.tasks, source=plan.source, label=plan.label))


def run_once(snapshot, state=None, now=0.0, **settings):
    chosen = Settings(**settings)
    return decide(snapshot, learn(snapshot, chosen), state or State(), chosen, now)


def plan_for(snapshot, **settings):
    return run_once(snapshot, **settings)[0]
