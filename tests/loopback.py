"""Any WSGI app as a server on loopback."""

import ssl
import threading
from contextlib import contextmanager

from werkzeug.serving import WSGIRequestHandler, make_server

from label_studio_quorum.demo.processes import LOOPBACK


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def serving(app, authority=None):
    """Yields the address. With a trustme `authority`, it speaks TLS under a certificate of that one's."""
    tls = None
    if authority:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(LOOPBACK).configure_cert(tls)
    with make_server(LOOPBACK, 0, app, threaded=True, request_handler=_Quiet, ssl_context=tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{LOOPBACK}:{server.port}"
        finally:
            server.shutdown()
