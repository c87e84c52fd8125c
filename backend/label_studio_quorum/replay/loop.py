"""The core's loop with no Label Studio, on the schedule that the live backend follows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, IntArray
from label_studio_quorum.core.methods import Model, decide, learn, learning_is_due
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.schedule import QUEUE_HEAD, ordering_is_due
from label_studio_quorum.core.snapshot import NO_LABEL, Features, Purpose, Snapshot, Source, Tasks, Votes
from label_studio_quorum.core.state import State
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.datasets.folder import RecordedVotes
from label_studio_quorum.replay.answers import Answer, answers_from
from label_studio_quorum.replay.crowd import Crowd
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
    arrival: IntArray | None = None,
) -> Run:
    """Ask until the method wants no more. `progress` is told the votes bought and the tasks closed so far.

    The model can score `held_out` tasks, but they are no part of the project. `watch` is shown each decision.
    `arrival` has, in rising order, the votes after which each task is imported; sooner if the team has nothing to do.
    """
    source = answers_from(voters, labels, seed)
    is_expert = np.array([name.lower() in settings.experts for name in source.names], dtype=bool)
    arrival = np.zeros(task_count, dtype=np.int64) if arrival is None else arrival
    held_out = np.zeros(task_count, dtype=bool) if held_out is None else held_out

    def imported(snapshot: Snapshot, votes: int) -> Snapshot:
        return _grown(snapshot, int(np.searchsorted(arrival, votes, side="right")), features, held_out)

    snapshot = imported(_start(labels, voters, len(source.names), seed), arrival[0])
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

        events = list(source.round(offered, plan.checks, bought))
        if not events and len(plan.source) < task_count:
            snapshot = imported(snapshot, arrival[len(plan.source)])
            continue
        if not events and state.rounds and state.rounds.arrived and now < settings.buffer_seconds:
            # A stream's last buffer is taken once nothing has arrived for long enough.
            now = settings.buffer_seconds
            continue
        if not events:
            return Run(snapshot, model, state, plan, source.names)
        now += SECONDS_FOR_A_ROUND
        answers = [event for event in events if isinstance(event, Answer)][: budget_left(snapshot, settings)]
        ran_out = [event for event in events if isinstance(event, int)]
        snapshot = imported(_record(snapshot, answers, ran_out, plan.audited, is_expert, now), bought + len(answers))
        just_voted = snapshot.votes.task[bought:]


def _start(labels: tuple[str, ...], voters: RecordedVotes | Crowd, annotators: int, seed: int) -> Snapshot:
    numbers, flags, simulated = np.empty(0, dtype=np.int64), np.empty(0, dtype=bool), isinstance(voters, Crowd)
    return Snapshot(
        labels=labels,
        tasks=Tasks(flags, flags, flags, numbers, numbers),
        votes=Votes(numbers, numbers, numbers, np.empty(0), numbers, flags, flags),
        # A recording has no team that could run out of people.
        last_active=np.full(annotators, 0.0 if simulated else -np.inf),
        declined=np.empty((0, 2), dtype=np.int64),
        can_check=simulated,
        seed=seed,
        numeric=voters.numeric,
    )


def _grown(snapshot: Snapshot, count: int, features: Features | None, held_out: BoolArray) -> Snapshot:
    """With the first `count` tasks, unless it has them already."""
    old = snapshot.tasks
    if (new := count - len(old.deleted)) <= 0:
        return snapshot
    tasks = Tasks(
        deleted=held_out[:count],
        finished_before=np.zeros(count, dtype=bool),
        exhausted=np.pad(old.exhausted, (0, new)),
        source=np.pad(old.source, (0, new), constant_values=Source.GUESS),
        label=np.pad(old.label, (0, new), constant_values=NO_LABEL),
    )
    known = replace(features, values=features.values[:count], known=features.known[:count]) if features else None
    return replace(snapshot, tasks=tasks, features=known)


def _record(
    snapshot: Snapshot, answers: list[Answer], ran_out: list[int], audited: BoolArray, is_expert: BoolArray, now: float
) -> Snapshot:
    rows = [(answer.task, answer.annotator, answer.label, answer.purpose) for answer in answers]
    task, annotator, label, purpose = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    purpose[audited[task] & (purpose == Purpose.ORDINARY)] = Purpose.AUDIT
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
