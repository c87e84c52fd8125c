"""Getting clips computed by all the workers, as RQ jobs."""

import hmac
import json
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from redis import Redis
from rq import Queue
from rq.exceptions import DequeueTimeout, NoSuchJobError
from rq.job import Job

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import ExtractorUnavailable, MediaUnavailable, UnreadableMedia
from label_studio_quorum.jobs.context import Context
from label_studio_quorum.jobs.extracting.clips import Work
from label_studio_quorum.jobs.extracting.outcomes import Outcome, attempt_clip
from label_studio_quorum.jobs.running.broker import Broker, BrokerDown
from label_studio_quorum.jobs.running.process import CORES
from label_studio_quorum.store.features import cached_vectors

log = logging.getLogger(__name__)

CLIPS_A_JOB = 8
# A project has only this many jobs out for each core, so that another's never wait behind all of its clips.
JOBS_A_CORE = 2
WAIT_SECONDS = 1
# What a killed process leaves in Redis goes by itself.
KEPT_SECONDS = 3600

_FAULTS = {fault.__name__: fault for fault in (ExtractorUnavailable, MediaUnavailable, UnreadableMedia)}


class Signed:
    """An RQ serializer: JSON, with a signature whose key is in the store and never in Redis."""

    def __init__(self, key: str) -> None:
        self._key = key.encode()

    def dumps(self, value: Any, /) -> bytes:
        text = json.dumps(value)
        return json.dumps({"json": text, "signature": self._signature(text)}).encode()

    def loads(self, data: bytes, /) -> Any:
        envelope = json.loads(data)
        if not hmac.compare_digest(envelope["signature"], self._signature(envelope["json"])):
            raise ValueError("it is not signed by this installation")
        return json.loads(envelope["json"])

    def _signature(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()


class FeatureQueue:
    """Whoever gives a job out sees that it is done, so no job has to survive in Redis."""

    def __init__(self, context: Context, broker: Broker) -> None:
        self._context = context
        self._broker = broker
        self._signed = Signed(context.store.secret("jobs"))

    def outcomes(self, works: Iterator[Work]) -> Iterator[tuple[Work, Outcome]]:
        """In the order that they are finished. It waits for as long as Redis is down."""
        store, replies = self._context.store, f"{self._broker.name}:replies:{uuid.uuid4().hex}"
        out: dict[str, list[Work]] = {}
        unsent: list[str] = []
        checked_at = time.monotonic()
        while True:
            room = JOBS_A_CORE * CORES * max(1, store.workers()) - len(out)
            for _ in range(room):
                if batch := list(islice(works, CLIPS_A_JOB)):
                    unsent.append(id := uuid.uuid4().hex)
                    out[id] = batch
            if not out:
                return
            try:
                with self._broker.connected() as redis:
                    queue = self._queue(redis)
                    while unsent:
                        id = unsent.pop(0)
                        queue.enqueue_call(
                            "compute_clips", (replies, out[id]), job_id=id, ttl=KEPT_SECONDS, description=""
                        )
                    if reply := redis.blpop([replies], WAIT_SECONDS):
                        yield from self._outcomes_in(reply[1], out)
                    if time.monotonic() - checked_at > WAIT_SECONDS:
                        unsent, checked_at = self._lost(queue, out, replies), time.monotonic()
            except BrokerDown:
                time.sleep(WAIT_SECONDS)

    def work_one(self) -> None:
        """Do the next job, if one comes soon.

        RQ's own `Worker` would call any function or callback that a job names, and any webhook. It would also fork for
        each job and load the weights again. Here only a job's signed arguments are read.
        """
        with self._broker.connected() as redis, suppress(DequeueTimeout):
            _, popped = Queue.lpop([self._queue(redis).key], WAIT_SECONDS, redis)
            if job := self._take(redis, popped):
                id, replies, works = job
                with self._context.store.lock(f"job-{id}"):
                    faults = [_as_json(attempt_clip(self._context, work)) for work in works]
                    together = redis.pipeline()
                    together.rpush(replies, self._signed.dumps([id, faults]))
                    together.expire(replies, KEPT_SECONDS)
                    together.execute()

    def _queue(self, redis: Redis) -> Queue:
        return Queue(f"{self._broker.name}-features", redis, serializer=self._signed)

    def _take(self, redis: Redis, id: bytes) -> tuple[str, str, list[Work]] | None:
        try:
            job = Job.fetch(id.decode(), redis, self._signed)
            redis.delete(job.key)
            replies, works = job.args
        except NoSuchJobError:
            return None
        except Exception:
            log.warning("A job in Redis was not made by this Quorum, and is dropped")
            return None
        return job.id, replies, works

    def _lost(self, queue: Queue, out: dict[str, list[Work]], replies: str) -> list[str]:
        """Jobs that are not waiting, under way or answered. One that is caught in between is only done twice."""
        lost = []
        for id in out.keys() - set(queue.job_ids):
            if nobody := self._context.store.locks.take(f"job-{id}"):
                nobody.release()
                lost.append(id)
        return [] if queue.connection.exists(replies) else lost

    def _outcomes_in(self, reply: Any, out: dict[str, list[Work]]) -> Iterator[tuple[Work, Outcome]]:
        id, faults = self._signed.loads(reply)
        for work, fault in zip(out.pop(id, ()), faults, strict=False):
            if fault:
                yield work, _FAULTS[fault[0]](fault[1])
            else:
                for _, vector in cached_vectors(self._context.store, work["version"], [work["key"]]):
                    yield work, vector


def _as_json(outcome: Outcome) -> tuple[str, str] | None:
    """None for a vector, which is in the store."""
    if not isinstance(outcome, QuorumError):
        return None
    name = next((name for name, fault in _FAULTS.items() if isinstance(outcome, fault)), UnreadableMedia.__name__)
    return name, str(outcome)
