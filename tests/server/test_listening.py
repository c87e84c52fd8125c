import threading

import httpx
import pytest
from flask import Flask, request

from label_studio_quorum.server.app import MAX_BATCH_BYTES
from label_studio_quorum.server.listening import listen


@pytest.fixture(scope="module")
def url():
    app = Flask(__name__)
    app.post("/")(lambda: [request.content_length, len(request.environ["wsgi.input"].read())])
    server = listen(app, "127.0.0.1", 0)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    yield f"http://127.0.0.1:{server.effective_port}"
    server.trigger.pull_trigger(server.close)
    thread.join()
    server.task_dispatcher.shutdown()


@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize("size", [5, MAX_BATCH_BYTES, 2 * MAX_BATCH_BYTES])
def test_a_body_is_kept_only_as_far_as_a_route_would_read_it(url, size, in_chunks):
    stated, kept = httpx.post(url, content=iter([bytes(size)]) if in_chunks else bytes(size), timeout=60).json()
    assert stated == size
    assert kept == size if size <= MAX_BATCH_BYTES else kept <= MAX_BATCH_BYTES
