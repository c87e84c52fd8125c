"""What `decide` must remember because it cannot be derived from the votes."""

import zlib
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.papers.progress import Rounds
from label_studio_quorum.core.plan import Check
from label_studio_quorum.core.snapshot import NO_LABEL


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Batch(_Stored):
    """Labels that the model proposed at one moment. They never change, so an audit of them stays true."""

    number: int
    """Counts from 1 within the project, failed batches included."""
    names: tuple[str, ...]
    packed: bytes
    """For each task, a position in `names` or `NO_LABEL`, compressed to a few bits."""
    votes_before: int
    """The project's ordinary votes when it was proposed."""
    drawn: int = 0
    """How many of its tasks, in their seeded random order, have been sent for audit."""
    judged: int = 0
    """How many of those, from the first and with no gap, people have settled."""
    absent: tuple[int, ...] = ()
    """Tasks among those that were passed over as deleted. One that comes back stays here until people settle it."""

    @classmethod
    def of(cls, number: int, names: tuple[str, ...], label: IntArray, votes_before: int) -> Self:
        packed = zlib.compress(label.astype("<i2").tobytes())
        return cls(number=number, names=names, packed=packed, votes_before=votes_before)

    def proposals(self, labels: tuple[str, ...]) -> tuple[IntArray, IntArray]:
        """Its tasks and their labels among today's `labels`; `NO_LABEL` where that label has been removed."""
        stored = np.frombuffer(zlib.decompress(self.packed), dtype="<i2")
        tasks = np.flatnonzero(stored != NO_LABEL)
        today = {name: number for number, name in enumerate(labels)}
        return tasks, np.array([today.get(name, NO_LABEL) for name in self.names])[stored[tasks]]


class State(_Stored):
    agreement: float | None = None
    """The level that the closed tasks were last held to."""
    batches: tuple[Batch, ...] = ()
    batches_failed: int = 0
    next_batch_at: int = 0
    """The number of voted tasks from which the model may try again after a failed audit."""
    checks: tuple[Check, ...] = ()
    checks_made: int = 0
    last_check: dict[int, int] = {}
    """For each annotator, how many answers they had given when their latest check was made."""
    rounds: Rounds | None = None
    """Of a paper's method."""

    @property
    def next_batch(self) -> int:
        return len(self.batches) + self.batches_failed + 1
