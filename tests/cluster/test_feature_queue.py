"""Feature jobs on a real Redis. The test itself plays the workers."""

import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rq import Callback, Queue
from rq.serializers import JSONSerializer

from label_studio_quorum.config import Config
from label_studio_quorum.features import UnreadableMedia, find_extractor
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.extracting.clips import Work
from label_studio_quorum.jobs.extracting.feature_queue import CLIPS_A_JOB, FeatureQueue, Signed
from label_studio_quorum.jobs.extracting.outcomes import attempt_clip
from label_studio_quorum.store.features import cached_vectors
from tests.harness import wait_for


@pytest.fixture
def context(tmp_path, postgres, redis):
    urls = {"database_url": postgres.new_database(), "redis_url": redis.url}
    return open_context(Config("http://127.0.0.1:1", "token", tmp_path, **urls))


def work(number, piece, linked=False):
    version, form = find_extractor("tfidf").version, {"markup": "text", "linked": linked}
    return Work(extractor="tfidf", kind="text", version=version, key=str(number), task_id=1, pieces=[piece], text=form)


def test_jobs_that_are_lost_are_given_out_again(context, redis):
    works = [work(number, f"text number {number}") for number in range(CLIPS_A_JOB)]
    works.append(work(-1, "not an address", linked=True))
    jobs, queue = FeatureQueue(context, context.broker), Queue(f"{context.broker.name}-features", redis.client())
    pool = ThreadPoolExecutor(1)
    outcomes = pool.submit(lambda: {work["key"]: outcome for work, outcome in jobs.outcomes(iter(works))})

    # The second is what a worker leaves that is killed as it takes a job.
    for lose in (redis.flush, queue.pop_job_id):
        wait_for(lambda: len(queue) == 2, "both jobs")
        lose()
    while not outcomes.done():
        jobs.work_one()

    found = outcomes.result()
    assert isinstance(found.pop("-1"), UnreadableMedia)
    assert np.array_equal([found[one["key"]] for one in works[:-1]], [attempt_clip(context, one) for one in works[:-1]])


def test_a_worker_does_nothing_that_this_installation_did_not_sign(context, redis, tmp_path, caplog):
    name, client, made = f"{context.broker.name}-features", redis.client(), tmp_path / "made"
    for serializer in (pickle, JSONSerializer, Signed("another key")):
        queue = Queue(name, client, serializer=serializer)
        queue.enqueue_call("os.mkdir", (str(made),), on_failure=Callback("os.mkdir"))
        queue.enqueue_call("compute_clips", ("replies", [work(0, "forged")]))
    real = Queue(name, client, serializer=Signed(context.store.secret("jobs")))
    job = real.enqueue_call("compute_clips", ("replies", [work(1, "real")]))
    assert b"real" in JSONSerializer.loads(zlib.decompress(client.hget(job.key, "data")))["json"].encode()
    # These fields are outside the signature.
    client.hset(job.key, mapping={"success_callback_name": "os.mkdir", "failure_callback_name": "os.mkdir"})

    jobs = FeatureQueue(context, context.broker)
    while len(real):
        jobs.work_one()

    assert not made.exists()
    assert caplog.text.count("is dropped") == 6
    assert [key for key, _ in cached_vectors(context.store, work(0, "")["version"], "01")] == ["1"]
