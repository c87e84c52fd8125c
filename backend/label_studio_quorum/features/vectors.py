"""Vectors that a team has already put in its tasks' data."""

import hashlib
import json
import marshal
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.core.snapshot import Features

VERSION = "vectors-1"
MAX_WIDTH = 16_384
NARROWEST_UNNAMED = 8
"""A box, a colour or a place is a list of numbers too."""
SAMPLE = 200
ALIKE = 0.8
PACKED_FROM = 32
PACKED_DEPTH = 3

_NAMED = re.compile(r"embed|vector|\b(embs?|vecs?|feats?|features?)\b")
_ANSWERS = re.compile(r"\b(labels?|targets?|truths?|gold|answers?|votes?|hot|onehot|ids?)\b")
_BETWEEN_WORDS = re.compile(r"[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, slots=True)
class Packed:
    """Stands for a long vector in a task's data. As a list, it takes eight times the memory."""

    digest: bytes
    """Of the value as it was, so that equal stand-ins mean equal data."""
    vector: FeatureArray = field(compare=False, repr=False)


def pack(value: object, depth: int = PACKED_DEPTH) -> object:
    """With a `Packed` for each long vector, which gives the same features. All else stays as it is."""
    if isinstance(value, dict) and depth:
        return {key: pack(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list | str) and len(value) >= PACKED_FROM and (vector := _vector(value)) is not None:
        # Later versions of this format tell apart values that are equal.
        return Packed(hashlib.sha256(marshal.dumps(value, 2)).digest(), vector)
    return value


def packed(data: Mapping[str, object], label_config: str) -> dict[str, Any]:
    """A task's data with all packed that the config does not show."""
    return {key: value if f"${key}" in label_config else pack(value) for key, value in data.items()}


def holds_packed(value: object, depth: int = PACKED_DEPTH) -> bool:
    if isinstance(value, dict) and depth:
        return any(holds_packed(inner, depth - 1) for inner in value.values())
    return isinstance(value, Packed)


def find_key(data: Iterable[Mapping[str, object]], shown: Collection[str]) -> str | None:
    """The key, other than those `shown`, under which tasks hold lists of numbers that are nearly all equally long."""
    widths: dict[str, Counter[int]] = defaultdict(Counter)
    for values in _sample(data):
        for key, value in values.items():
            if key not in shown and (vector := _vector(value)) is not None:
                widths[key][len(vector) if _is_telling(key, vector) else 0] += 1
    found = []
    for key, counts in widths.items():
        [(width, count)] = counts.most_common(1)
        if width > 1 and count >= max(2, ALIKE * counts.total()):
            found.append((bool(_NAMED.search(_words(key))), count, width, key))
    return max(found)[-1] if found else None


def usual_width(values: Sequence[object]) -> int:
    vectors = map(_vector, [value for value in values if value][:SAMPLE])
    counts = Counter(len(vector) for vector in vectors if vector is not None)
    return max(counts, key=counts.__getitem__, default=0)


def vector_features(values: Sequence[object], width: int) -> Features:
    """A task is known if its value is a list of `width` finite numbers."""
    rows, known = np.zeros((len(values), width), np.float32), np.zeros(len(values), bool)
    for number, vector in enumerate(map(_vector, values)):
        if vector is not None and len(vector) == width:
            rows[number], known[number] = vector, True
    return Features(rows, known)


def _is_telling(key: str, vector: FeatureArray) -> bool:
    """A list that may spell out the answer would make the model look right, so it is only read when it is asked for."""
    if _ANSWERS.search(words := _words(key)) or np.isin(vector, (0, 1)).all():
        return False
    # Whole numbers are more often ids than measurements.
    return bool(_NAMED.search(words) or (len(vector) >= NARROWEST_UNNAMED and (vector % 1).any()))


def _words(key: str) -> str:
    return _BETWEEN_WORDS.sub(" ", key).lower()


def _sample(data: Iterable[Mapping[str, object]]) -> Iterator[Mapping[str, object]]:
    """The first tasks, and ever fewer of the rest."""
    return (one for seen, one in enumerate(filter(None, data)) if seen % 2 ** (seen // SAMPLE).bit_length() == 0)


def _vector(value: object) -> FeatureArray | None:
    """Tasks that came from a CSV file hold their lists as JSON."""
    if isinstance(value, Packed):
        return value.vector
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if isinstance(value, str) and value.lstrip().startswith("["):
            value = json.loads(value)
        # Only numbers can be summed. Given one long text among them, NumPy would make each as long.
        if isinstance(value, list) and 0 < len(value) <= MAX_WIDTH and isinstance(sum(value), int | float):
            vector = np.array(value)
            # The methods square these in 32 bits.
            if vector.dtype.kind in "if" and (np.abs(vector) < 1e15).all():
                return vector.astype(np.float32)
    return None
