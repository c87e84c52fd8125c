"""A waitress server that keeps no more of a request than any route reads.

waitress gathers a whole body in TMPDIR before the app can ask who sent it. Refusing large ones would not do: Label
Studio sends a whole import in one event and all selected tasks in one /predict, and both need an answer.
"""

from typing import Any

from flask import Flask
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from label_studio_quorum.server.app import MAX_BATCH_BYTES, MAX_REQUEST_BYTES

THREADS = 8


def listen(app: Flask, host: str, port: int) -> BaseWSGIServer | MultiSocketServer:
    # A name with several addresses gives a server for each.
    sockets: dict[int, Any] = {}
    server = create_server(app, sockets, host=host, port=port, threads=THREADS, max_request_body_size=MAX_REQUEST_BYTES)
    for one in sockets.values():
        if isinstance(one, BaseWSGIServer):
            one.channel_class = _Channel
    return server


class _Beginning(OverflowableBuffer):
    """Its length is the whole body's, from which the routes tell that it is too large to read."""

    _length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, s: bytes) -> None:
        self._length += len(s)
        if self._length <= MAX_BATCH_BYTES:
            super().append(s)


class _Parser(HTTPRequestParser):
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Beginning(self.adj.inbuf_overflow)


class _Channel(HTTPChannel):
    parser_class = _Parser
