"""ONNX Runtime, set up the same way for every extractor."""

import os
from pathlib import Path
from typing import Any


def open_session(model: Path | bytes) -> Any:
    """An `InferenceSession` that runs on its caller's thread alone, so that callers decide how many cores to use."""
    # The official builds report usage to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory plan is kept for each input length, and clips come in every length.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
