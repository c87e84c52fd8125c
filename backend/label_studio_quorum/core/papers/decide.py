"""The quick half of a paper's method: which tasks close, which are asked, and which the model labels."""

import numpy as np

from label_studio_quorum.core.arrays import BoolArray, FloatArray, normalised
from label_studio_quorum.core.beliefs import Beliefs
from label_studio_quorum.core.checks import plan_checks
from label_studio_quorum.core.papers.consensus import Consensus, consensus, self_trained
from label_studio_quorum.core.papers.learn import PaperModel
from label_studio_quorum.core.papers.progress import NONE, unpack
from label_studio_quorum.core.papers.rounds import Scene, advance
from label_studio_quorum.core.plan import Plan
from label_studio_quorum.core.scale import best_label, chance_of, scale_of
from label_studio_quorum.core.snapshot import NO_LABEL, Snapshot, Source
from label_studio_quorum.core.state import State
from label_studio_quorum.core.team import nobody_left
from label_studio_quorum.core.votes import budget_left, real_labels
from label_studio_quorum.settings import Settings


def decide(snapshot: Snapshot, model: PaperModel, state: State, settings: Settings, now: float) -> tuple[Plan, State]:
    """`model` may come from an earlier snapshot with the same labels. A round then waits for a newer one."""
    tasks, voted, machine = snapshot.tasks, consensus(snapshot, settings), self_trained(snapshot, settings)
    kept = tasks.finished_before & (not settings.review_existing)
    unsettled = ~(tasks.deleted | kept | voted.expert | voted.enough | machine)
    stuck = unsettled & (tasks.exhausted | (voted.weighty >= settings.max_votes))
    touched = voted.answers > 0
    touched[snapshot.declined[:, 0]] = True
    # Only what has been begun is sure to be on offer, so only that tells who is out of work.
    on_offer = unsettled & ~stuck & (touched | _in_round(state, len(touched)))
    deserted = unsettled & ~stuck & nobody_left(snapshot, np.ones(len(snapshot.last_active), dtype=bool), on_offer, now)
    stuck |= deserted
    unsettled &= ~stuck

    pool = unsettled & (voted.answers == 0)
    turn = advance(state.rounds, Scene(snapshot, model, settings, now, pool, unsettled, touched, voted.answers > 0))
    # What has been begun comes first, so that a budget is not spread over tasks that never close.
    queue = np.append(np.flatnonzero(unsettled & touched), turn.ask[(unsettled & ~touched)[turn.ask]])
    rounds, spent = turn.rounds, budget_left(snapshot, settings) == 0
    if spent:
        queue, rounds = queue[:0], rounds.model_copy(update={"between_steps": True})

    scale, distribution = scale_of(snapshot, settings), _distribution(snapshot, model, voted, settings)
    best = best_label(scale, distribution)
    guess = np.where(model.judged(len(pool)) & ~tasks.deleted, best, NO_LABEL)
    label = np.select([voted.label != NO_LABEL, machine], [voted.label, tasks.label], guess)
    machine[turn.label] = True
    source = np.select(
        [
            tasks.deleted,
            voted.expert,
            machine,
            voted.enough & ~voted.tied,
            kept | voted.enough | (stuck & (label != NO_LABEL)),
        ],
        [Source.GUESS, Source.EXPERT, Source.SELF_TRAINED, Source.AGREED, Source.UNRESOLVED],
        Source.GUESS,
    )
    confidence = chance_of(scale, distribution, np.where(label == NO_LABEL, best, label))

    # Checks serve the trust score alone, so a method that does not use it pays for none.
    checked = queue if settings.recipe.voting == "trust_weighted" else queue[:0]
    beliefs = Beliefs(
        distribution, label, confidence, voted.answers, voted.weighty, voted.weighty > 0, voted.expert, scale
    )
    state = plan_checks(snapshot, beliefs, state.model_copy(update={"rounds": rounds}), settings, checked, now)
    # A task that everyone has skipped has no label to close with. It holds up no round, and waits for a newcomer.
    queue = np.append(queue, np.flatnonzero(deserted & (label == NO_LABEL) & (not spent)))
    return Plan(source, label, confidence, distribution, queue, np.zeros_like(pool), state.checks), state


def _in_round(state: State, tasks: int) -> BoolArray:
    asked = np.zeros(tasks, dtype=bool)
    asked[unpack(state.rounds.tasks if state.rounds else NONE)] = True
    return asked


def _distribution(snapshot: Snapshot, model: PaperModel, voted: Consensus, settings: Settings) -> FloatArray:
    """Each label's share of the votes' weight. Before any vote it is the model's opinion, or else even."""
    rows = voted.support.copy()
    empty = voted.label == NO_LABEL
    judged = np.flatnonzero(empty & model.judged(len(empty)))
    rows[empty] = real_labels(snapshot, settings)
    rows[judged] = model.probabilities[judged]
    return normalised(rows)
