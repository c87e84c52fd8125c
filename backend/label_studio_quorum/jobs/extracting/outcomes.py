"""What came of computing a clip, in a server's own thread or in a worker."""

import logging

from sqlalchemy.exc import OperationalError

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import UnreadableMedia
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.extracting.clips import Work, compute_clip
from label_studio_quorum.store.locks import LockLost

log = logging.getLogger(__name__)

Outcome = FeatureArray | QuorumError


def attempt_clip(context: Context, work: Work) -> Outcome:
    """Raises only if the store is down, which is no fault of the clip's."""
    try:
        return compute_clip(context, work)
    except (OperationalError, LockLost):
        raise
    except QuorumError as error:
        return error
    except Exception as error:
        # Whatever one file does to an extractor, it costs only its own features.
        log.exception("The feature extractor failed on task %d", work["task_id"])
        return UnreadableMedia(str(error) or type(error).__name__)
