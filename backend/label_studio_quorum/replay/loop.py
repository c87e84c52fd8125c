"""The core's loop with no Label Studio, on the schedule that the live backend follows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.methods import Model, decide, learn, learning_is_due
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.schedule import QUEUE_HEAD, ordering_is_due
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Snapshot, Source, Tasks, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.folder import RecordedVotes
from label_studio_quorum.settings import Settings

SECONDS_FOR_A_ROUND = 10.0
"""In a round, everyone at work answers once, and the core then decides on those answers together."""


@dataclass(frozen=True)
class Run:
    snapshot: Snapshot
    model: Model
    state: State
    plan: Plan
    annotators: tuple[str, ...]
    """Names, by number."""

    @property
    def votes(self) -> Votes:
        """The votes that were bought, in order."""
        return self.snapshot.votes


@dataclass(frozen=True)
class _Answer:
    task: int
    annotator: int
    label: int
    purpose: Purpose
    check: int | None = None


class _Voters(Protocol):
    names: tuple[str, ...]

    def round(self, plan: Plan, offered: IntArray, votes_so_far: int) -> Iterator[_Answer | int]:
        """Answers to the first of the `offered` tasks. A bare task number says that it has run out of votes."""


class _Recording:
    def __init__(self, votes: RecordedVotes, labels: tuple[str, ...], seed: int) -> None:
        self.names = votes.annotators
        numbers = [labels.index(label) for label in votes.labels]
        self._left: dict[int, list[tuple[int, int]]] = {}
        self._voted: set[tuple[int, int]] = set()
        for vote in np.random.default_rng([seed, 50]).permutation(len(votes.task)):
            answer = int(votes.annotator[vote]), numbers[votes.label[vote]]
            self._left.setdefault(int(votes.task[vote]), []).append(answer)

    def round(self, plan: Plan, offered: IntArray, votes_so_far: int) -> Iterator[_Answer | int]:
        # A recording has no clock. A crowd that grows with the project keeps the time spent deciding in proportion.
        for task in offered[: 1 + votes_so_far // 150].tolist():
            if not self._left.get(task):
                yield task
                continue
            annotator, label = self._left[task].pop()
            purpose = Purpose.REPEAT if (task, annotator) in self._voted else _purpose(plan, task)
            self._voted.add((task, annotator))
            yield _Answer(task, annotator, label, purpose)


class _Team:
    def __init__(self, crowd: Crowd, task_count: int, seed: int) -> None:
        self.names = crowd.names
        self._crowd = crowd
        self._seen = np.zeros((len(self.names), task_count), dtype=bool)
        self._voted = np.zeros_like(self._seen)
        self._work = [0] * len(self.names)
        self._rng = np.random.default_rng([seed, 51])

    def round(self, plan: Plan, offered: IntArray, votes_so_far: int) -> Iterator[_Answer | int]:
        checks = {check.annotator: check for check in plan.checks}
        for annotator in self._rng.permutation(len(self.names)).tolist():
            if check := checks.get(annotator):
                yield replace(self._answer(annotator, check.task, check.purpose), check=check.number)
            elif len(left := offered[~self._voted[annotator, offered]]):
                task = int(left[0])
                self._voted[annotator, task] = True
                # Label Studio locks a task while someone has it.
                offered = offered[offered != task]
                yield self._answer(annotator, task, _purpose(plan, task))

    def _answer(self, annotator: int, task: int, purpose: Purpose) -> _Answer:
        label = self._crowd.answer(annotator, task, int(self._seen[annotator, task]), self._work[annotator])
        self._seen[annotator, task] = True
        self._work[annotator] += 1
        return _Answer(task, annotator, label, purpose)


def replay(
    labels: tuple[str, ...],
    task_count: int,
    features: Features | None,
    voters: RecordedVotes | Crowd,
    settings: Settings,
    seed: int,
    progress: Callable[[int, int], object] | None = None,
    held_out: BoolArray | None = None,
    watch: Callable[[Run], object] | None = None,
) -> Run:
    """Ask until the method wants no more. `progress` is told the votes bought and the tasks closed so far.

    The model can score `held_out` tasks, but they are no part of the project. `watch` is shown each decision.
    """
    simulated = isinstance(voters, Crowd)
    source: _Voters = _Team(voters, task_count, seed) if isinstance(voters, Crowd) else _Recording(voters, labels, seed)
    is_expert = np.array([name.lower() in settings.experts for name in source.names], dtype=bool)
    snapshot = replace(_start(labels, task_count, features, len(source.names), simulated, seed), numeric=voters.numeric)
    if held_out is not None:
        snapshot = replace(snapshot, tasks=replace(snapshot.tasks, deleted=held_out))
    model, state, now = learn(snapshot, settings), State(), 0.0
    position, ordered_at, just_voted = np.empty(0, dtype=np.int64), 0, np.empty(0, dtype=np.int64)

    while True:
        plan, state = decide(snapshot, model, state, settings, now)
        snapshot = replace(snapshot, tasks=replace(snapshot.tasks, source=plan.source, label=plan.label))
        if watch:
            watch(Run(snapshot, model, state, plan, source.names))
        if learning_is_due(model, snapshot, settings, state):
            model = learn(snapshot, settings, model)
            continue
        bought = len(snapshot.votes)
        if progress:
            progress(bought, int(np.count_nonzero(plan.source != Source.GUESS)))

        rank = np.full(task_count, QUEUE_HEAD)
        rank[plan.queue[:QUEUE_HEAD]] = np.arange(min(QUEUE_HEAD, len(plan.queue)))
        if not bought or ordering_is_due(bought - ordered_at, bought):
            position, ordered_at = rank, bought
        position[just_voted] = rank[just_voted]
        offered = plan.queue[np.argsort(position[plan.queue], kind="stable")]

        events = list(source.round(plan, offered, bought))
        if not events and state.rounds and state.rounds.arrived and now < settings.buffer_seconds:
            # A stream's last buffer is taken once nothing has arrived for long enough.
            now = settings.buffer_seconds
            continue
        if not events:
            return Run(snapshot, model, state, plan, source.names)
        now += SECONDS_FOR_A_ROUND
        answers = [event for event in events if isinstance(event, _Answer)][: budget_left(snapshot, settings)]
        snapshot = _record(snapshot, answers, [event for event in events if isinstance(event, int)], is_expert, now)
        just_voted = snapshot.votes.task[bought:]


def _purpose(plan: Plan, task: int) -> Purpose:
    return Purpose.AUDIT if plan.audited[task] else Purpose.ORDINARY


def _start(
    labels: tuple[str, ...], task_count: int, features: Features | None, annotators: int, simulated: bool, seed: int
) -> Snapshot:
    no, numbers, flags = np.zeros(task_count, dtype=bool), np.empty(0, dtype=np.int64), np.empty(0, dtype=bool)
    return Snapshot(
        labels=labels,
        tasks=Tasks(no, no, no, np.full(task_count, Source.GUESS), np.full(task_count, NO_LABEL)),
        votes=Votes(numbers, numbers, numbers, np.empty(0), numbers, flags, flags),
        # A recording has no team that could run out of people.
        last_active=np.full(annotators, 0.0 if simulated else -np.inf),
        declined=np.empty((0, 2), dtype=np.int64),
        features=features,
        can_check=simulated,
        seed=seed,
    )


def _record(
    snapshot: Snapshot, answers: list[_Answer], ran_out: list[int], is_expert: BoolArray, now: float
) -> Snapshot:
    rows = [(answer.task, answer.annotator, answer.label, answer.purpose) for answer in answers]
    task, annotator, label, purpose = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    old, exhausted = snapshot.votes, snapshot.tasks.exhausted.copy()
    exhausted[ran_out] = True
    return replace(
        snapshot,
        tasks=replace(snapshot.tasks, exhausted=exhausted),
        votes=Votes(
            task=np.append(old.task, task),
            annotator=np.append(old.annotator, annotator),
            label=np.append(old.label, label),
            time=np.append(old.time, np.full(len(task), now)),
            purpose=np.append(old.purpose, purpose),
            expert=np.append(old.expert, is_expert[annotator]),
            prefilled=np.zeros(len(old) + len(task), dtype=bool),
        ),
        last_active=np.where(np.isfinite(snapshot.last_active), now, -np.inf),
        answered_checks=snapshot.answered_checks | {answer.check for answer in answers if answer.check is not None},
    )
