"""The one door to the core. Replay and the live backend both come through it, whatever the method."""

from label_studio_quorum.core import audit, schedule, trust
from label_studio_quorum.core import decide as default_decide
from label_studio_quorum.core import learn as default_learn
from label_studio_quorum.core.blocks import Memo
from label_studio_quorum.core.papers import decide as paper_decide
from label_studio_quorum.core.papers import learn as paper_learn
from label_studio_quorum.core.papers import trustability
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.core.state import State
from label_studio_quorum.settings import Settings

Model = default_learn.Model | PaperModel
"""Each has a `basis` and an `opinion(tasks)`, and is used only with the settings that it was learnt under."""


def learn(snapshot: Snapshot, settings: Settings, previous: Model | None = None) -> Model:
    """Passing the `previous` model changes nothing in the result, but may save work."""
    if settings.method != "quorum":
        return paper_learn.learn(snapshot, settings)
    return default_learn.learn(snapshot, settings, previous if isinstance(previous, default_learn.Model) else None)


def decide(
    snapshot: Snapshot, model: Model, state: State, settings: Settings, now: float, memo: Memo | None = None
) -> tuple[Plan, State]:
    """Passing the same `memo` each time changes nothing in the result, but saves the work on unchanged tasks."""
    if isinstance(model, PaperModel):
        return paper_decide.decide(snapshot, model, state, settings, now)
    return default_decide.decide(snapshot, model, state.model_copy(update={"rounds": None}), settings, now, memo)


def learning_is_due(model: Model, snapshot: Snapshot, settings: Settings, state: State) -> bool:
    """`state` is what the last `decide` returned, and `snapshot` has that plan's sources and labels."""
    if isinstance(model, PaperModel):
        return paper_learn.learning_is_due(model, snapshot, state, settings)
    return schedule.learning_is_due(model, snapshot, settings)


def trust_report(snapshot: Snapshot, model: Model, settings: Settings) -> tuple[trust.AnnotatorTrust, ...]:
    if isinstance(model, PaperModel):
        return trustability.trust_report(snapshot, settings)
    return trust.trust_report(snapshot, model, settings)


def audit_report(snapshot: Snapshot, model: Model, state: State, settings: Settings) -> audit.AuditReport:
    if isinstance(model, PaperModel):
        return audit.AuditReport(audited=0, errors=0, bound=None)
    return audit.audit_report(snapshot, model, state, settings)
