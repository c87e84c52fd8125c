"""When no further round begins. An empty pool and a spent budget need no rule: they leave nothing to ask."""

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.papers.progress import Rounds, pack, unpack
from label_studio_quorum.core.scale import Scale, alike
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.settings import Settings

STEADY_ROUNDS = 2
"""One quiet round can be luck."""


def has_stopped(rounds: Rounds, settings: Settings) -> bool:
    """Derived each time, so that a looser setting starts the rounds again."""
    if settings.max_rounds is not None and rounds.number >= settings.max_rounds:
        return True
    limit = settings.converged_below
    return limit is not None and len(rounds.changes) == STEADY_ROUNDS and max(rounds.changes) < limit


def watched(rounds: Rounds, predictions: IntArray, scale: Scale | None) -> Rounds:
    """Note how far the round that has just ended moved the model. A live project has no test set to judge it on."""
    before = unpack(rounds.predictions)
    both = np.flatnonzero((before != NO_LABEL) & (predictions[: len(before)] != NO_LABEL))
    changes = (*rounds.changes, float(np.mean(~alike(scale, before[both], predictions[both])))) if len(both) else ()
    return rounds.model_copy(update={"predictions": pack(predictions), "changes": changes[-STEADY_ROUNDS:]})
