"""All the figures of a project at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core.arrays import BoolArray
from label_studio_quorum.core.methods import audit_report
from label_studio_quorum.core.snapshot import Purpose
from label_studio_quorum.insight.agreement import Agreement, agreement_of
from label_studio_quorum.insight.forecast import Forecast, forecast
from label_studio_quorum.insight.history import Checkpoint, Learning, learning_of
from label_studio_quorum.insight.moment import Moment, tally
from label_studio_quorum.insight.people import Person, Timings, people_of, usual_seconds
from label_studio_quorum.insight.savings import Savings, savings_of
from label_studio_quorum.insight.tasks import Status, TaskTable, task_table
from label_studio_quorum.insight.weights import voted_label, weigh


@dataclass(frozen=True)
class Audit:
    audited: int
    errors: int
    bound: float | None
    given_up: int
    """Earlier audits that could not pass."""


@dataclass(frozen=True)
class Findings:
    time: float
    labels: tuple[str, ...]
    bands: tuple[str, ...]
    tolerance: float | None
    """Of a rating or a number."""
    tasks: int
    tasks_by_status: dict[str, int]
    suspected: int
    votes: int
    votes_by_purpose: dict[str, int]
    last_vote: float | None
    savings: Savings
    seconds_a_vote: float | None
    hours_saved: float | None
    forecast: Forecast
    learning: Learning | None
    audit: Audit
    agreement: Agreement
    annotators: tuple[Person, ...]

    @property
    def flagged(self) -> list[Person]:
        """The least trusted first."""
        return [person for person in reversed(self.annotators) if person.flags]


def examine(
    moment: Moment,
    names: Sequence[str],
    checkpoints: Sequence[Checkpoint],
    time: float,
    timings: Timings | None = None,
    untouched: BoolArray | None = None,
    savings: Savings | None = None,
) -> tuple[Findings, TaskTable]:
    """The last checkpoint is the present. `untouched` tasks were finished before connecting and have no final label.

    `savings` are the whole form's, since a vote is saved only if no question needs it.
    """
    snapshot, votes, weighed = moment.snapshot, moment.snapshot.votes, weigh(moment)
    timings = timings or Timings(np.empty(0, dtype=np.int64), np.empty(0), np.empty(0))
    people = people_of(moment, weighed, names, timings, checkpoints)
    # Haste alone does not make an answer wrong: a dog is known by its first bark.
    doubted = [person.number for person in people if any(flag.kind != "too_fast" for flag in person.flags)]
    unreliable = np.isin(np.arange(moment.annotators), doubted)
    table = task_table(moment, weighed, snapshot.tasks.finished_before if untouched is None else untouched, unreliable)
    agreement, seconds = agreement_of(moment, unreliable), usual_seconds(timings.seconds)
    savings = savings or savings_of(moment)
    audit = audit_report(snapshot, moment.model, moment.state, moment.settings)
    findings = Findings(
        time=time,
        labels=moment.names,
        bands=moment.bands.names,
        tolerance=moment.scale.tolerance if moment.scale else None,
        tasks=int(np.count_nonzero(~snapshot.tasks.deleted)),
        tasks_by_status=tally(table.status, Status),
        suspected=int(np.count_nonzero(table.suspicion)),
        votes=len(votes),
        votes_by_purpose=tally(votes.purpose, Purpose),
        last_vote=float(votes.time.max()) if len(votes) else None,
        savings=savings,
        seconds_a_vote=seconds,
        hours_saved=None if seconds is None else (savings.votes_at_fixed_overlap - savings.votes) * seconds / 3600,
        forecast=forecast(moment, weighed, agreement.alpha),
        learning=learning_of(moment, checkpoints, voted_label(moment, weighed.weight)),
        audit=Audit(audit.audited, audit.errors, audit.bound, moment.state.batches_failed),
        agreement=agreement,
        annotators=people,
    )
    return findings, table
