import socket
import subprocess
import sys
from pathlib import Path

import pytest

from label_studio_quorum.demo.processes import LOOPBACK, Child, free_port
from label_studio_quorum.errors import QuorumError
from tests.harness import wait_for

PARENT = """
import sys, time
from pathlib import Path
from label_studio_quorum.demo.processes import Child
child = Child("server", Path(sys.executable), sys.argv[2:], Path(sys.argv[1]))
time.sleep(600)
"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def test_a_child_ends_when_its_parent_is_killed(tmp_path):
    port = free_port()
    server = ["http.server", str(port), "--bind", LOOPBACK, "--directory", tmp_path]
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path / "log", *server]) as parent:
        try:
            wait_for(lambda: listening(port), "the child to listen")
        finally:
            parent.kill()
    wait_for(lambda: not listening(port), "the child to end")


def test_a_server_that_fails_to_start_is_reported_with_its_log(tmp_path):
    with (
        Child("The server", Path(sys.executable), ["http.server", "eighty"], tmp_path / "log") as child,
        pytest.raises(QuorumError, match=r"(?s)The server has stopped.*invalid int value: 'eighty'"),
    ):
        child.wait_until_healthy(f"http://{LOOPBACK}:{free_port()}")
