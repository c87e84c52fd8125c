"""How far a paper's method has come: its part of `State`."""

import zlib
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from label_studio_quorum.core.arrays import IntArray


def pack(numbers: IntArray) -> bytes:
    return zlib.compress(np.diff(numbers, prepend=0).astype("<i4").tobytes(), 1)


def unpack(packed: bytes) -> IntArray:
    return np.cumsum(np.frombuffer(zlib.decompress(packed), dtype="<i4"), dtype=np.int64)


NONE = pack(np.empty(0, dtype=np.int64))


class Rounds(BaseModel):
    """The `bytes` are packed arrays, since any of them can be as long as the project."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    method: str
    scenario: str
    number: int = 0
    """Rounds begun. The starting set is not one."""
    step: Literal["start", "people", "model", "ended"] = "start"
    tasks: bytes = NONE
    """Those of the step, in the order of asking."""
    between_steps: bool = False
    """Nothing of the step is being asked, so this is the time to learn."""
    buffer: bytes = NONE
    """The tasks of a stream that this round took."""
    aside: bytes = NONE
    """Those that any round took and did not send to people. They never enter a buffer again."""
    arrived: int = 0
    arrived_at: float = 0.0
    """When a stream last grew, to `arrived` tasks."""
    predictions: bytes = NONE
    """The model's label for each task when the round began, if convergence is watched."""
    changes: tuple[float, ...] = ()
    """The share of them that each of the latest rounds changed."""
