"""What `quorum serve` and `quorum worker` do as they start and stop."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from threadpoolctl import threadpool_limits

from label_studio_quorum.config import Config
from label_studio_quorum.jobs.context import Context, open_context
from label_studio_quorum.label_studio.client import LabelStudioError
from label_studio_quorum.label_studio.media_addresses import AllowedHosts

log = logging.getLogger(__name__)

# Half the machine stays free for requests, and for a Label Studio beside them.
CORES = max(1, (os.cpu_count() or 1) // 2)


@contextmanager
def as_process(config: Config) -> Iterator[Context]:
    """The process ends, with status 0, when the block ends or is stopped by SIGTERM or Ctrl-C."""
    context = _start(config)
    with suppress(SystemExit, KeyboardInterrupt):
        yield context
    try:
        context.store.checkpoint()
        log.info("Quorum has stopped")
        logging.shutdown()
    finally:
        # Python's own exit aborts if a thread comes back from ONNX Runtime meanwhile. The locks end with the process.
        os._exit(0)


def _start(config: Config) -> Context:
    """Refuses what will never work, such as a wrong token. Label Studio and Redis may just be slower to start."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("label_studio_quorum").setLevel(logging.INFO)
    threadpool_limits(CORES)
    # A job can be stopped at any point, so there is nothing to wait for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    AllowedHosts(config.media_hosts)  # A mistyped host is refused now, and not at the first clip.
    context = open_context(config)
    try:
        context.client.whoami()
    except LabelStudioError as error:
        if not error.may_pass:
            raise
    return context
