"""One row of features from several inputs, each with the same say.

The methods scale every column to the same spread, so an input's say is the number of its columns. Left as they are,
five cells of a table would be lost beside a text's 1,536 numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from label_studio_quorum.core import arrays
from label_studio_quorum.core.arrays import BoolArray, FeatureArray
from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.features.readers import Block
from label_studio_quorum.features.table import Column
from label_studio_quorum.label_studio.inputs import Input

SAMPLE = 2000
FEWEST_KEPT = 256
"""An encoder's columns repeat each other, so a part of them stands for all. Those of a narrow input do not."""


@dataclass(frozen=True)
class Part:
    """How one input became a stretch of the row. A saved model keeps it."""

    input: Input
    name: str
    version: str
    columns: tuple[Column, ...]
    width: int
    """Of the input's own features."""
    taken: int
    """Of the stretch, in which those are repeated or thinned out."""
    scale: float

    def stretch(self, rows: FeatureArray) -> FeatureArray:
        return rows[..., np.arange(self.taken) * self.width // self.taken] * np.float32(self.scale)


@dataclass(frozen=True)
class Joined(Features):
    parts: tuple[Part, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(part.taken for part in self.parts)


def join(blocks: Sequence[Block], waiting: BoolArray | None = None) -> Features | None:
    """A task is known by the inputs that it has, unless it is `waiting` for another."""
    if len(blocks) == 1 and blocks[0].reader.extractor:
        features = blocks[0].features
        return Features(features.values, features.known.copy()) if features.known.any() else None
    blocks = [block for block in blocks if block.features.known.any()]
    if not blocks:
        return None
    known = np.logical_or.reduce([block.features.known for block in blocks])
    if waiting is not None and not (known := known & ~waiting).any():
        return None
    # A column that few tasks fill is scaled up all the more in those, so such an input needs fewer. In halves, so
    # that the width holds still while vectors come in.
    counts = np.array([np.count_nonzero(block.features.known) for block in blocks])
    shares = 2 ** np.round(np.log2(counts / counts.max()))
    widest, parts, stretches = max(block.features.values.shape[1] for block in blocks), [], []
    for block, share in zip(blocks, shares.tolist(), strict=True):
        sample = _sample(block.features)
        if (varies := np.ptp(sample, axis=0) > 0).any():
            reader, width = block.reader, sample.shape[1]
            scale = 1 / max(float(np.median(sample.std(axis=0)[varies])), 1e-15)
            taken = _taken(width, widest * share)
            parts.append(Part(reader.input, reader.name, reader.version, block.columns, width, taken, scale))
            stretches.append((block.features, sample.mean(axis=0)))
    if not parts:
        return None
    values, at = np.empty((len(known), sum(part.taken for part in parts)), np.float32), 0
    for part, (features, mean) in zip(parts, stretches, strict=True):
        for some in arrays.parts(len(values), part.taken):
            values[some, at : at + part.taken] = part.stretch(features.values[some])
        # The average is no evidence for any label.
        values[~features.known, at : at + part.taken] = part.stretch(mean)
        at += part.taken
    values[~known] = 0
    return Joined(values, known, tuple(parts))


def rejoin(parts: Sequence[Part], blocks: Sequence[FeatureArray], average: FeatureArray) -> FeatureArray:
    """New tasks, joined as others were. NaN stands for an input that is missing, and for a task that has none."""
    rows = np.hstack(
        [
            part.stretch(block) if block.shape[1] == part.width else np.full((len(block), part.taken), np.nan)
            for part, block in zip(parts, blocks, strict=True)
        ],
        dtype=np.float32,
    )
    missing = np.isnan(rows)
    return np.where(missing & ~missing.all(axis=1, keepdims=True), average, rows)


def _taken(width: int, wanted: float) -> int:
    return round(wanted / width) * width if wanted >= width else max(round(wanted), min(width, FEWEST_KEPT))


def _sample(features: Features) -> FeatureArray:
    rows = np.flatnonzero(features.known)
    return features.values[rows[:: 1 + len(rows) // SAMPLE]]
