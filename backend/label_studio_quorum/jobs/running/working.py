"""`quorum worker`: a share of the projects, and of everyone's feature jobs."""

import logging
import threading

from label_studio_quorum.config import Config
from label_studio_quorum.jobs.extracting.feature_queue import FeatureQueue
from label_studio_quorum.jobs.repeating import keep_doing
from label_studio_quorum.jobs.running.crew import Crew
from label_studio_quorum.jobs.running.process import CORES, start_process

log = logging.getLogger(__name__)


def work(config: Config) -> None:
    context = start_process(config)
    broker, crew = context.broker, Crew(context)
    assert broker is not None

    def catch_up() -> None:
        for project in crew.projects():
            crew.wake(project.key, True, 0.0)

    crew.start()
    keep_doing("Listening for events", lambda: broker.listen(crew.wake, catch_up))
    # On threads of their own, so that no sync waits for them.
    for _ in range(CORES):
        keep_doing("Taking feature jobs", FeatureQueue(context, broker).work_one)
    log.info("The worker is ready, on %s and %s", context.store.place, broker.place)
    threading.Event().wait()
