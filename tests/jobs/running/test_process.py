import shutil
import signal
import subprocess
import sys

import pytest

from label_studio_quorum.store.database import FILE_NAME, Store

# The real server, while threads run a graph as the extractors do.
BUSY_SERVER = """
import signal, sys, threading
from pathlib import Path
import numpy as np, onnxruntime
from onnxruntime.datasets import get_example
from label_studio_quorum.config import Config
from label_studio_quorum.demo.processes import free_port
from label_studio_quorum.server.serve import serve

def compute():
    session = onnxruntime.InferenceSession(get_example("mul_1.onnx"))
    while True:
        session.run(None, {"X": np.ones((3, 2), np.float32)})

signal.signal(signal.SIGINT, signal.default_int_handler)
for _ in range(3):
    threading.Thread(target=compute, daemon=True).start()
serve(Config("http://127.0.0.1:1", "token", Path(sys.argv[1])), "127.0.0.1", free_port())
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_is_clean_while_features_are_computed(tmp_path, stop):
    folder = tmp_path / "data"
    with subprocess.Popen([sys.executable, "-c", BUSY_SERVER, folder], stderr=subprocess.PIPE, text=True) as server:
        assert any("The dashboard is at" in line for line in server.stderr)
        server.send_signal(stop)
        rest = server.stderr.read()
    assert server.returncode == 0, rest
    assert "Quorum has stopped" in rest
    shutil.copy(folder / FILE_NAME, tmp_path)
    assert Store(tmp_path).installation == Store(folder).installation
    assert Store(folder).only_server()
