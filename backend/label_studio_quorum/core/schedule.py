"""When the slow work is worth doing. The live backend and replay follow the same schedule."""

from math import sqrt

import numpy as np

from label_studio_quorum.core.learn import Basis, Model
from label_studio_quorum.core.snapshot import Snapshot, Source
from label_studio_quorum.core.votes import budget_left
from label_studio_quorum.settings import Settings

ACTIVE_SECONDS = 3600.0
"""An annotator who has been away for longer is not waited for."""
QUEUE_HEAD = 200
"""Tasks of the queue that are written in order: enough to last until the next ordering."""


def learning_is_due(model: Model, snapshot: Snapshot, settings: Settings) -> bool:
    then, now = model.basis, Basis.of(snapshot, settings)
    if then == now:
        return False
    tasks = snapshot.tasks
    nothing_to_ask = budget_left(snapshot, settings) == 0 or not np.any((tasks.source == Source.GUESS) & ~tasks.deleted)
    return bool(
        nothing_to_ask
        or (then.labels, then.settings, then.width) != (now.labels, now.settings, now.width)
        or abs(now.votes - then.votes) >= max(3, min(then.votes / 6, max(2 * sqrt(then.votes), then.votes / 25)))
        or abs(now.expert_votes - then.expert_votes) > then.expert_votes / 4
        or now.tasks > 1.1 * then.tasks
        or abs(now.known - then.known) > then.known / 10
        or abs(now.deleted - then.deleted) > (then.tasks - then.deleted) / 10
        or (now.known != then.known and snapshot.features and (snapshot.features.known | tasks.deleted).all())
    )


def ordering_is_due(votes_since_ordering: int, votes: int) -> bool:
    """Writing the order keeps Label Studio busy for over a second, and matters less as the model settles."""
    return votes_since_ordering >= min(max(10, sqrt(votes)), QUEUE_HEAD / 2)
