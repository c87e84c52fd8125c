"""Working out the dashboard's figures beside the syncs, so that neither a vote nor a page waits for them."""

import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
from sqlalchemy import Text, cast, select

from label_studio_quorum.core.arrays import BoolArray, FloatArray, IntArray
from label_studio_quorum.insight.findings import examine
from label_studio_quorum.insight.history import checkpoint
from label_studio_quorum.insight.people import Timings
from label_studio_quorum.insight.savings import savings_of
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.latest import Latest
from label_studio_quorum.jobs.reporting.lengths import Lengths
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.findings import checkpoints_until, fill_in_history, save_findings
from label_studio_quorum.store.tables import AnnotatorRow, LengthRow, TaskRow, VoteRow

FAILED = "The dashboard's figures could not be worked out, and are out of date; the server's log has the cause"


class Analyst:
    """Its threads read the store and never the mirror, which belongs to the sync."""

    def __init__(self, context: Context, project: int) -> None:
        self._store = context.store
        self._project = project
        self._analysing = Latest("analysis")
        self._gathering = Latest("gathering")
        self._lengths = Lengths(context, project)
        self._lock = threading.Lock()
        self._decision: Decision | None = None
        self._task_revision = -1
        self._at_rest = False

    @property
    def fault(self) -> str | None:
        return FAILED if self._analysing.failed else None

    def follow(self, decision: Decision, task_revision: int, at_rest: bool) -> None:
        """Call after each sync, once the mirror is saved. It costs nothing unless something has changed.

        The decider is `at_rest` when it is neither learning nor computing features.
        """
        with self._lock:
            last = self._decision
            moved_on = (task_revision, at_rest) != (self._task_revision, self._at_rest)
            if last is None or moved_on or _differ(last, decision) or self.fault:
                self._decision, self._task_revision, self._at_rest = decision, task_revision, at_rest
                self._analysing.submit(partial(self._analyse, decision, at_rest))

    def _analyse(self, decision: Decision, at_rest: bool) -> None:
        analyse(self._store, self._project, decision)
        self._gathering.submit(partial(self._gather, decision, at_rest))

    def _gather(self, decision: Decision, at_rest: bool) -> None:
        """The slow extras, which the other figures do not wait for."""
        found = False
        for outcome in decision.outcomes if at_rest else ():
            found |= fill_in_history(self._store, self._project, outcome.question.name, outcome.moment)
        found |= self._lengths.measure(decision.snapshot)
        if found:
            with self._lock:
                self._analysing.submit(partial(self._analyse, self._decision or decision, self._at_rest))


def analyse(store: Store, project: int, decision: Decision) -> None:
    """Work out the findings of a decision whose votes and tasks are in the store, and keep them there."""
    with store.session() as session:
        names = session.scalars(select(AnnotatorRow.email).filter_by(project=project).order_by(AnnotatorRow.number))
        emails = list(names)
    timings = _timings(store, project, decision.form.questions[0].name)
    untouched, now = _untouched(store, project, len(decision.rank)), time.time()
    savings = savings_of(replace(decision.first), decision.plan)
    for outcome in decision.outcomes:
        # A copy, so that the large arrays that it caches are let go afterwards.
        moment, question = replace(outcome.moment), outcome.question.name
        checkpoints = checkpoints_until(store, project, question, checkpoint(moment, now))
        found = examine(moment, emails, checkpoints, now, timings, untouched, savings)
        save_findings(store, project, question, *found)


def _differ(one: Decision, other: Decision) -> bool:
    if not one.has_the_evidence_of(other):
        return True
    return not (np.array_equal(one.plan.source, other.plan.source) and len(one.plan.queue) == len(other.plan.queue))


def _timings(store: Store, project: int, question: str) -> Timings:
    query = (
        select(VoteRow.annotator, VoteRow.lead_time, LengthRow.seconds)
        .outerjoin(LengthRow, (LengthRow.project == VoteRow.project) & (LengthRow.task == VoteRow.task))
        .where(
            VoteRow.project == project,
            VoteRow.question == question,
            VoteRow.kind.not_in(("skip", "empty")),
            VoteRow.lead_time > 0,
        )
        .order_by(VoteRow.time)
    )
    with store.engine.connect() as connection:
        rows: FloatArray = np.array(list(map(tuple, connection.execute(query))), dtype=np.float64).reshape(-1, 3)
    annotator: IntArray = rows[:, 0].astype(np.int64)
    return Timings(annotator, rows[:, 1], rows[:, 2])


def _untouched(store: Store, project: int, tasks: int) -> BoolArray:
    query = select(TaskRow.number).filter_by(project=project, finished_before=True, reopened=False)
    with store.engine.connect() as connection:
        numbers = list(connection.scalars(query.where(cast(TaskRow.finals, Text) == "[]")))
    return np.isin(np.arange(tasks), numbers)
