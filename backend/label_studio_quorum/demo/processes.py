"""Child processes that log to a file and never outlive this one."""

import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx

from label_studio_quorum.errors import QuorumError

LOOPBACK = "127.0.0.1"
START_SECONDS = 300  # Label Studio needs about 15 on an idle core, and the machine may be far from idle.
STOP_SECONDS = 10


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


class Child:
    """`python -m` with the given arguments. As a context manager it is stopped on the way out."""

    def __init__(
        self, name: str, python: Path, arguments: Sequence[str], log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [python, "-P", "-u", Path(__file__).with_name("tether.py"), *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,  # Ctrl-C reaches the parent alone, which stops its children in order.
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def finish(self) -> None:
        """Wait for it to end, and to succeed."""
        if self._process.wait():
            raise self._failure("failed")

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure("has stopped")

    def wait_until_healthy(self, url: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while time.monotonic() < deadline:
                self.require_running()
                with suppress(httpx.TransportError):
                    # A server that asks for a password is up too.
                    if not http.get(f"{url}/health").is_server_error:
                        return
                time.sleep(0.2)
        raise self._failure(f"did not answer within {START_SECONDS} seconds")

    def stop(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()

    def _failure(self, what: str) -> QuorumError:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
        return QuorumError(f"{self.name} {what}. Its log ends:\n{last_lines}")
