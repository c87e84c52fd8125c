"""The figures that `quorum status` shows. Each sync stores them, so that reading them costs nothing."""

from dataclasses import asdict
from typing import Any

from label_studio_quorum.core.methods import audit_report
from label_studio_quorum.core.snapshot import Purpose, Source
from label_studio_quorum.insight.moment import Moment, tally
from label_studio_quorum.insight.savings import savings_of
from label_studio_quorum.jobs.deciding.decision import Decision
from label_studio_quorum.jobs.extracting.features import FeatureJob
from label_studio_quorum.store.mirror import Mirror

FAILURES_LISTED = 100


def figures(decision: Decision, mirror: Mirror, features: FeatureJob | None, last: Decision | None) -> dict[str, Any]:
    """`last` is the decision that the stored report is of."""
    snapshot, plan, settings = decision.snapshot, decision.plan, decision.settings
    present = plan.present
    # Trust weighs every vote afresh, which an idle project's polls must not pay for.
    questions = mirror.project.report["questions"] if decision.has_the_evidence_of(last) else None
    questions = [
        {
            "name": outcome.question.name,
            "sources": tally(outcome.moment.plan.source[~outcome.moment.snapshot.tasks.deleted], Source),
            "audit": asdict(
                audit_report(outcome.moment.snapshot, outcome.moment.model, outcome.moment.state, settings)
            ),
            "annotators": questions[number]["annotators"] if questions else _trust(outcome.moment, mirror),
        }
        for number, outcome in enumerate(decision.outcomes)
    ]
    return {
        "tasks": int(present.sum()),
        "open": len(plan.queue),
        "parked": decision.parked,
        "finished_before": int((snapshot.tasks.finished_before & present).sum()),
        "sources": tally(plan.source[present], Source),
        "votes": len(snapshot.votes),
        "votes_by_purpose": tally(snapshot.votes.purpose, Purpose),
        "savings": asdict(savings_of(decision.first, plan)),
        "audit": questions[decision.lead]["audit"],
        "features": _features(decision, features),
        "annotators": questions[decision.lead]["annotators"],
        "questions": questions,
        "checks_in_label_studio": len(mirror.copy_with_id),
    }


def _trust(moment: Moment, mirror: Mirror) -> list[dict[str, Any]]:
    return [
        {"email": annotator.email, "trust": trust.pop("score"), **trust}
        for annotator, trust in zip(mirror.annotators, map(asdict, moment.trust), strict=False)
    ]


def _features(decision: Decision, job: FeatureJob | None) -> dict[str, Any]:
    known = (outcome.moment.snapshot.features for outcome in decision.outcomes)
    features, failures = next(filter(None, known), None), job.failures() if job else {}
    return {
        "done": int(features.known.sum()) if features else 0,
        "failed": len(failures),
        "total": int(decision.plan.present.sum()) if job and job.reads else 0,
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
