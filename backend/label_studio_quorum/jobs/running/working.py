"""`quorum worker`: a share of the projects, and of everyone's feature jobs."""

import logging
import threading

from label_studio_quorum.config import Config
from label_studio_quorum.jobs.context import Context, require_place
from label_studio_quorum.jobs.extracting.feature_queue import FeatureQueue
from label_studio_quorum.jobs.repeating import keep_doing
from label_studio_quorum.jobs.running.crew import Crew
from label_studio_quorum.jobs.running.presence import Presence
from label_studio_quorum.jobs.running.process import CORES, as_process

log = logging.getLogger(__name__)


def work(config: Config) -> None:
    with as_process(config) as context:
        _work(context)


def _work(context: Context) -> None:
    # It is counted before it looks, so that it and a lone server that start together cannot miss each other.
    broker, presence = context.broker, Presence(context)
    assert broker is not None
    require_place(context)
    crew, queue = Crew(context, presence.share), FeatureQueue(context, broker)

    def take_job() -> None:
        presence.able.wait()
        queue.work_one()

    def catch_up() -> None:
        for project in crew.projects():
            crew.wake(project.key, True, 0.0)

    presence.start()
    crew.start()
    keep_doing("Listening for events", lambda: broker.listen(crew.wake, catch_up))
    # On threads of their own, so that no sync waits for them.
    for _ in range(CORES):
        keep_doing("Taking feature jobs", take_job)
    log.info("The worker is ready, on %s and %s", context.store.place, broker.place)
    threading.Event().wait()
