"""Small projects, decided once or replayed, for the tests of the figures."""

from label_studio_quorum.core.methods import decide, learn
from label_studio_quorum.core.state import State
from label_studio_quorum.insight.findings import examine
from label_studio_quorum.insight.history import checkpoint
from label_studio_quorum.insight.moment import Moment
from label_studio_quorum.settings import Settings


def decided(snapshot, **settings):
    chosen = Settings(**settings)
    model = learn(snapshot, chosen)
    plan, state = decide(snapshot, model, State(), chosen, 0.0)
    return Moment(snapshot, model, state, plan, chosen)


def examined(moment, **options):
    """Annotators are named by their number."""
    return examine(moment, list(map(str, range(moment.annotators))), [checkpoint(moment, 0)], 0, **options)


def flags_of(findings):
    return {person.number: [flag.kind for flag in person.flags] for person in findings.annotators if person.flags}
