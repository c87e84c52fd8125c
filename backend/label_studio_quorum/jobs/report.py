"""The figures that `quorum status` shows. Each sync stores them, so that reading them costs nothing."""

from dataclasses import asdict
from typing import Any

import numpy as np

from label_studio_quorum.core.methods import audit_report
from label_studio_quorum.core.snapshot import Purpose, Source
from label_studio_quorum.insight.savings import savings_of
from label_studio_quorum.jobs.decision import Decision
from label_studio_quorum.jobs.features import FeatureJob
from label_studio_quorum.store.mirror import Mirror

FAILURES_LISTED = 100


def figures(decision: Decision, mirror: Mirror, features: FeatureJob | None, last: Decision | None) -> dict[str, Any]:
    """`last` is the decision that the stored report is of."""
    snapshot, plan, settings = decision.snapshot, decision.plan, decision.settings
    present = ~snapshot.tasks.deleted
    sources = np.bincount(plan.source[present], minlength=len(Source))
    purposes = np.bincount(snapshot.votes.purpose, minlength=len(Purpose))
    # Trust weighs every vote afresh, which an idle project's polls must not pay for.
    annotators = mirror.project.report["annotators"] if decision.has_the_evidence_of(last) else _trust(decision, mirror)
    return {
        "tasks": int(present.sum()),
        "open": len(plan.queue),
        "parked": decision.parked,
        "finished_before": int((snapshot.tasks.finished_before & present).sum()),
        "sources": {source.name.lower(): int(sources[source]) for source in Source},
        "votes": len(snapshot.votes),
        "votes_by_purpose": {purpose.name.lower(): int(purposes[purpose]) for purpose in Purpose},
        "savings": asdict(savings_of(decision.moment)),
        "audit": asdict(audit_report(snapshot, decision.model, decision.state, settings)),
        "features": _features(decision, features),
        "annotators": annotators,
        "checks_in_label_studio": len(mirror.copy_with_id),
    }


def _trust(decision: Decision, mirror: Mirror) -> list[dict[str, Any]]:
    return [
        {"email": annotator.email, "trust": trust.pop("score"), **trust}
        for annotator, trust in zip(mirror.annotators, map(asdict, decision.moment.trust), strict=False)
    ]


def _features(decision: Decision, job: FeatureJob | None) -> dict[str, Any]:
    features, failures = decision.snapshot.features, job.failures() if job else {}
    return {
        "done": int(features.known.sum()) if features else 0,
        "failed": len(failures),
        "total": int((~decision.snapshot.tasks.deleted).sum()) if job and job.reads else 0,
        "unreadable": [{"task": id, "reason": failures[id]} for id in sorted(failures)[:FAILURES_LISTED]],
    }


def feature_fault(job: FeatureJob | None) -> str | None:
    if job is None:
        return None
    if job.unavailable:
        return f"The project runs without the model: {job.unavailable}"
    if failures := job.failures():
        first = min(failures)
        return f"Unreadable files: {len(failures):,}; they still go to people. Task {first}: {failures[first]}"
    return None
