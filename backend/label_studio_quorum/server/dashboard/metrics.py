"""The figures in Prometheus's text format."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from label_studio_quorum.insight.findings import Findings
from label_studio_quorum.server.dashboard.pages import Health, health_of, latest_projects
from label_studio_quorum.store.database import Store
from label_studio_quorum.store.findings import load_findings

# A name, what it measures, its labels besides the project, and its value. All are gauges: votes can be deleted.
Sample = tuple[str, str, dict[str, str], float | None]


def metrics_text(store: Store) -> bytes:
    registry, gauges = CollectorRegistry(), {}
    for row in latest_projects(store):
        if row.stage == "detached":
            continue
        health = health_of(row)
        findings = load_findings(store, row.key, health.questions[0]) if health.questions else None
        for name, meaning, labels, value in (*_of_health(health), *(_of(findings) if findings else ())):
            if value is not None:
                if name not in gauges:
                    gauges[name] = Gauge(name, meaning, ["project", *labels], namespace="quorum", registry=registry)
                gauges[name].labels(row.id, *labels.values()).set(value)
    return generate_latest(registry)


def _of_health(health: Health) -> Iterator[Sample]:
    yield "syncing", "1 if the project was synced in the last two minutes.", {}, health.standing == "running"
    yield "last_sync_timestamp_seconds", "When the last sync that succeeded began.", {}, health.synced_at
    yield "faults", "Faults that the dashboard lists.", {}, len(health.faults)
    yield "open_tasks", "Tasks that want another vote, on any question.", {}, health.open
    for state in ("done", "failed", "total") if health.features else ():
        yield "features", "Tasks whose features are computed.", {"state": state}, (health.features or {})[state]


def _of(findings: Findings) -> Iterator[Sample]:
    savings, learning, hours = findings.savings, findings.learning, findings.hours_saved
    score = learning.curve[-1][1] if learning else None
    for state, count in findings.tasks_by_status.items():
        yield "tasks", "Tasks by state.", {"state": state}, count
    for purpose, count in findings.votes_by_purpose.items():
        yield "votes", "Votes by purpose.", {"purpose": purpose}, count
    yield "last_vote_timestamp_seconds", "When the latest vote was given.", {}, findings.last_vote
    yield "suspected_mislabels", "Closed tasks whose label is in doubt.", {}, findings.suspected
    yield "votes_saved", "Against a fixed overlap.", {}, savings.votes_at_fixed_overlap - savings.votes
    yield "work_saved_seconds", "The votes saved, at the median time.", {}, None if hours is None else 3600 * hours
    yield "votes_needed", "An estimate of the votes still needed.", {}, findings.forecast.votes_needed
    yield "model_score_ratio", "The model's held-out match with people.", {}, score
    yield "audit_bound_ratio", "The bound on the machine labels' error.", {}, findings.audit.bound
    yield "krippendorff_alpha", "On the tasks with two votes or more.", {}, findings.agreement.alpha
    for person in findings.annotators:
        who = {"annotator": person.name}
        yield "annotator_trust", "From 0 to 100.", who, person.trust
        yield "annotator_votes", "All answers, checks included.", who, person.votes
        yield "annotator_flags", "Reasons to look at their work.", who, len(person.flags)
