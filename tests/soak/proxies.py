"""Two unreliable proxies on loopback: one in front of Label Studio, and one in front of Quorum's servers."""

import json
import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from label_studio_quorum.demo.processes import LOOPBACK

LATE_SECONDS = 3
_OF_THE_CONNECTION = ("connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding")

WRITES = {
    "label": r"POST /api/tasks/\d+/annotations/",
    "overlap": r"PATCH /api/tasks/\d+/",
    "predictions": r"POST /api/projects/\d+/import/predictions",
    "bulk labels": r"POST /api/dm/actions\?id=predictions_to_annotations",
    "bulk removal": r"POST /api/dm/actions\?id=delete_tasks_annotations",
    "settings": r"PATCH /api/projects/\d+/",
    "check": r"POST /api/projects/\d+/import",
    "annotation's deletion": r"DELETE /api/annotations/",
    "check's deletion": r"DELETE /api/tasks/",
    "version's deletion": r"DELETE /api/projects/\d+/model-versions/",
    "other": r"(POST|PATCH|PUT|DELETE) (?!/api/token/refresh/)",
}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def write(self):
        """A key of `WRITES`, or None for a read."""
        return next((kind for kind, start in WRITES.items() if re.match(start, f"{self.method} {self.path}")), None)


def refusal(status, **headers):
    return httpx.Response(status, json={"detail": "injected"}, headers=headers)


class Proxy:
    """`respond` returns a reply, or None to close the connection with none."""

    def __init__(self, seed):
        self.faulty = False
        self.counts = Counter()
        self._random = random.Random(seed)
        self._late = []
        self._transport = httpx.HTTPTransport(limits=httpx.Limits(max_connections=None, max_keepalive_connections=0))
        self._server = ThreadingHTTPServer((LOOPBACK, 0), _handler_for(self.respond))
        self._server.socket.listen(128)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.calm()
        self._server.shutdown()
        self._server.server_close()

    def calm(self):
        """Inject nothing more, and deliver what is still on its way."""
        self.faulty = False
        while self._late:
            self._late.pop().join()

    def forward(self, request, url):
        sent = httpx.Request(request.method, url + request.path, headers=request.headers, content=request.body)
        with suppress(httpx.TransportError):
            reply = self._transport.handle_request(sent)
            reply.read()
            return reply

    def later(self, deliver):
        timer = threading.Timer(self._random.uniform(0, LATE_SECONDS), deliver)
        timer.start()
        self._late.append(timer)

    def draw(self, chances):
        luck = self._random.random() if self.faulty else 1
        for fault, chance in chances.items():
            if (luck := luck - chance) < 0:
                self.counts[fault] += 1
                return fault
        return None


class StudioProxy(Proxy):
    """`intercept(request, forward)` stands in for the forwarding of every request that is not spoilt here."""

    FAULTS = ("429", "500", "500 after taking effect", "time-out", "time-out after taking effect", "late arrival")
    READ_CHANCE, WRITE_CHANCE = 0.04, 0.18

    def __init__(self, upstream, seed=0):
        super().__init__(seed)
        self.writes = Counter()
        self.intercept = lambda request, forward: forward()
        self._upstream = upstream

    def respond(self, request):
        def forward():
            if request.write:
                self.writes[request.write] += 1
            return self.forward(request, self._upstream)

        chance = (self.WRITE_CHANCE if request.write else self.READ_CHANCE) / len(self.FAULTS)
        fault = self.draw(dict.fromkeys(self.FAULTS, chance))
        if fault is None:
            return self.intercept(request, forward)
        if fault == "429":
            return refusal(429, **{"Retry-After": "1"})
        if fault.endswith("taking effect"):
            forward()
        if fault.startswith("500"):
            return refusal(500)
        # A gateway gives up long before Quorum's own three minutes are over. It says so, or just hangs up.
        time.sleep(0.5)
        if fault == "late arrival":
            self.later(forward)
        return self._random.choice([refusal(504), None])


class BackendProxy(Proxy):
    """A load balancer that drops, repeats and reorders events."""

    def __init__(self, servers, seed=0):
        super().__init__(seed)
        self._servers = servers

    def respond(self, request):
        def deliver():
            urls = self._random.sample(self._servers, len(self._servers))
            return next(filter(None, (self.forward(request, url) for url in urls)), None)

        if request.path != "/webhook":
            return deliver()
        fault = self.draw({"dropped event": 0.2, "repeated event": 0.15, "late event": 0.2})
        if fault in ("repeated event", "late event"):
            self.later(deliver)
        return deliver() if fault in (None, "repeated event") else httpx.Response(200, text=json.dumps({}))


def _handler_for(respond):
    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            # Its sender may have been killed halfway.
            reply = len(body) == length and respond(Request(self.command, self.path, dict(self.headers), body))
            if reply:
                with suppress(ConnectionError):
                    self.send_response_only(reply.status_code, reply.reason_phrase)
                    for name, value in reply.headers.multi_items():
                        if name not in _OF_THE_CONNECTION:
                            self.send_header(name, value)
                    self.send_header("Content-Length", str(len(reply.content)))
                    self.end_headers()
                    self.wfile.write(reply.content)

        do_GET = do_POST = do_PATCH = do_DELETE = relay

    return Handler
