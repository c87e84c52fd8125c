"""Tables as features. What a cell means depends on the whole column, so no extractor can read one task alone."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from label_studio_quorum.core.snapshot import Features

VERSION = "table-1"
MAX_CELLS = 1000
"""Of a larger table, the first are read."""
MAX_WIDTH = 5000
SAY = 4
"""The methods give each feature the same weight. A number is repeated this often, so that it counts as much as a column
of several words, and more than whether it is there."""
MAX_LEVELS = 30
FEWEST = 3
RAREST = 0.01
"""A word that fewer tasks have would be blown up into noise."""
LONGEST_LEVEL = 100
LINEAR_WITHIN = 2.0
"""In units of a column's spread. Beyond it, numbers count by their logarithm, so that no outlier flattens the rest."""

Cells = Mapping[str, float | str]

_EMPTY = ""


@dataclass(frozen=True)
class Column:
    """Gives features for its numbers, unless `spread` is zero, and one for each of its `levels`."""

    name: str
    centre: float
    spread: float
    levels: tuple[str, ...]
    """The words that it often holds, repeated if they are few. An empty cell is the empty word."""

    @property
    def width(self) -> int:
        return SAY * bool(self.spread) + len(self.levels)


def entries_of(table: object) -> Iterator[tuple[str, object]]:
    """Each cell's name and value. A table is an object, a list, or either as JSON, and may hold others."""
    if isinstance(table, str) and table.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            table = json.loads(table)
    waiting = [("", table)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([(f"{name}.{key}" if name else str(key), item) for key, item in items])
        else:
            yield name, value


def cells_of(table: object) -> Cells:
    """Those that are filled."""
    entries = islice(entries_of(table), MAX_CELLS)
    return {_storable(name): cell for name, value in entries if (cell := _cell(value)) != _EMPTY}


def columns_of(tables: Sequence[Cells]) -> tuple[Column, ...]:
    """Those that tell tasks apart. Names, links and free text hardly repeat, and give none."""
    filled: dict[str, list[float | str]] = defaultdict(list)
    for table in tables:
        for name, cell in table.items():
            filled[name].append(cell)
    total, columns, width = sum(map(bool, tables)), [], 0
    for name in sorted(filled, key=lambda name: (-len(filled[name]), name)):
        column = _column(name, filled[name], total)
        if column.width and (width := width + column.width) <= MAX_WIDTH:
            columns.append(column)
    return tuple(columns)


def table_features(columns: Sequence[Column], tables: Sequence[Cells]) -> Features:
    """A task is known if it fills any of the `columns`."""
    values = np.zeros((len(tables), sum(column.width for column in columns)), np.float32)
    known, at = np.zeros(len(tables), bool), 0
    for column in columns:
        cells = [table.get(column.name, _EMPTY) for table in tables]
        known |= np.array([cell != _EMPTY for cell in cells], bool)
        if column.spread:
            numbers = np.array([column.centre if isinstance(cell, str) else cell for cell in cells])
            scaled = LINEAR_WITHIN * np.arcsinh((numbers - column.centre) / (LINEAR_WITHIN * column.spread))
            values[:, at : at + SAY] = scaled[:, None]
            at += SAY
        codes: dict[float | str, int] = {level: code for code, level in enumerate(column.levels)}
        coded = np.array([codes.get(cell, -1) for cell in cells], int)
        values[:, at : at + len(column.levels)] = coded[:, None] == [codes[level] for level in column.levels]
        at += len(column.levels)
    values[~known] = 0
    return Features(values, known)


def _column(name: str, cells: Sequence[float | str], total: int) -> Column:
    fewest = max(FEWEST, RAREST * total)
    numbers = np.array([cell for cell in cells if not isinstance(cell, str)])
    centre = spread = 0.0
    if len(numbers) >= fewest:
        centre = float(np.median(numbers))
        # Among those that differ, because a count or a flag is often the same in most tasks.
        distances = np.abs(numbers[numbers != centre] - centre)
        spread = 1.5 * float(np.median(distances)) if len(distances) else 0.0
    counts = Counter(cell for cell in cells if isinstance(cell, str))
    counts[_EMPTY] = total - len(cells)
    levels = [level for level, count in counts.most_common(MAX_LEVELS) if fewest <= count <= total - fewest]
    repeats = 1 if spread or not levels else max(1, SAY // len(levels))
    return Column(name, centre, spread, tuple(levels) * repeats)


def _cell(value: object) -> float | str:
    """A table that came from a CSV file holds its numbers as text."""
    if value is None:
        return _EMPTY
    text = str(value).strip().casefold()
    try:
        number = float(text)
    except ValueError:
        return _storable(text[:LONGEST_LEVEL])
    return _EMPTY if math.isnan(number) or abs(number) > 1e100 else number * (abs(number) > 1e-100)


def _storable(text: str) -> str:
    # JSON can hold half of a surrogate pair, which a saved model cannot.
    return text.encode(errors="ignore").decode()
