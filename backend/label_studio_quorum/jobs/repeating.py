"""Background loops that outlast whatever they depend on."""

import logging
import threading
import time
from collections.abc import Callable

from label_studio_quorum.store.database import is_foreseen, reason_of

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


def keep_doing(name: str, step: Callable[[], object]) -> None:
    """Call `step` again and again on a thread of its own. It does its own waiting. An outage is logged once."""
    threading.Thread(target=_repeat, args=(name, step), name=name, daemon=True).start()


def _repeat(name: str, step: Callable[[], object]) -> None:
    fault = None
    while True:
        try:
            step()
        except Exception as error:
            if (reason := reason_of(error)) != fault:
                log.warning("%s failed, and is tried again: %s", name, reason, exc_info=not is_foreseen(error))
            fault = reason
            time.sleep(RETRY_SECONDS)
        else:
            if fault is not None:
                log.info("%s works again", name)
            fault = None
