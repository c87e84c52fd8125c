"""Running `quorum doctor` in this process, and reading what it printed."""

import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from typer.testing import CliRunner

from label_studio_quorum.cli import app


def doctor(environment, *arguments, **changes):
    """The faults by check. Also holds the command to its exit code, and to keeping the tokens to itself."""
    environment = environment | changes
    result = CliRunner().invoke(app, ["doctor", *map(str, arguments)], env=environment, catch_exceptions=False)
    faults = {}
    for check, text in re.findall(r"^  fault  (.{16})  (.*)$", result.output, re.MULTILINE):
        faults[check.strip()] = f"{faults.get(check.strip(), '')}{text}\n"
    assert result.exit_code == bool(faults), result.output
    assert not [name for name, value in environment.items() if name.endswith("API_KEY") and value in result.output]
    return faults


@contextmanager
def answering(reply, status=200, port=0):
    """A server on loopback. `reply(request)` is the text to answer with, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (body := reply(self)) is not None:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
