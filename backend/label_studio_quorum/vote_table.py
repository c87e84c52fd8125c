"""The columns of a table of votes in whatever form a notebook holds it, and numbers for their values."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.sheet import read_rows

ROLES = ("task", "annotator", "label")


def read_columns(votes: Any, columns: Sequence[Hashable]) -> list[list[Any]]:
    """The three columns."""
    if isinstance(columns, str) or len(set(columns)) != len(columns) or len(columns) != 3:
        raise QuorumError("columns must be three different names: of the task, the annotator and the label")
    if isinstance(votes, str | os.PathLike):
        found = _from_file(Path(votes).expanduser(), [str(name).strip().lower() for name in columns])
    elif isinstance(votes, Mapping) or hasattr(votes, "columns"):
        _require_columns(list(votes if isinstance(votes, Mapping) else votes.columns), columns)
        found = [listed(votes[name], f"the column {shown(name)}") for name in columns]
    else:
        found = _from_rows(listed(votes, "votes"), columns)
    if len({len(column) for column in found}) > 1:
        raise QuorumError("the columns differ in length; give each a value for every vote")
    if not found[0]:
        raise QuorumError("there are no votes; give a row for each answer")
    return found


def _from_file(path: Path, names: list[str]) -> list[list[Any]]:
    pick, cells = itemgetter(*names), list[str]()
    for line, row in read_rows(path, names):
        if not all(vote := pick(row)):
            raise QuorumError(
                f"{path}, line {line}: the {ROLES[vote.index('')]} is empty; fill it in or remove the row"
            )
        cells += vote
    return [cells[place::3] for place in range(3)]


def _from_rows(rows: list[Any], columns: Sequence[Hashable]) -> list[list[Any]]:
    kinds = set(map(type, rows))
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        _require_columns(list(rows[0]), columns)
        return [[row.get(name) for row in rows] for name in columns]
    if len(kinds) == 1 and set(columns) <= set(getattr(rows[0], "_fields", ())):
        return [[getattr(row, str(name)) for row in rows] for name in columns]
    are_rows = all(issubclass(kind, Sequence | np.ndarray) and not issubclass(kind, str | bytes) for kind in kinds)
    if not (are_rows and set(map(len, rows)) <= {3}):
        raise QuorumError("the rows of votes must all be dicts, or all be tuples of a task, an annotator and a label")
    return [list(map(itemgetter(place), rows)) for place in range(3)]


def _require_columns(present: list[Any], columns: Sequence[Hashable]) -> None:
    for name in columns:
        if present.count(name) != 1:
            raise QuorumError(
                f"votes needs one column {shown(name)}, and has {', '.join(map(shown, present[:20])) or 'none'}; "
                'give a row for each vote, and name your columns like columns=("clip", "worker", "answer")'
            )


def listed(values: Any, what: str) -> list[Any]:
    """`tolist` turns NumPy's scalars into Python's, and is far quicker than iterating."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise QuorumError(f"{what} is {shown(values)}; give a list, or a table with a row for each vote")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def numbered(column: list[Any], role: str, also: Iterable[Any] = ()) -> tuple[list[Any], IntArray]:
    """The distinct values, sorted so that the order of rows changes nothing, and each row's place among them."""
    try:
        distinct = dict.fromkeys(column)
    except TypeError:
        raise QuorumError(f"a {role} is a list or the like; give each vote one {role}, as text or a number") from None
    for value in filter(_is_missing, distinct):
        row = next(row for row, found in enumerate(column) if found is value)
        raise QuorumError(f"row {row:,} (counting from 0): the {role} is missing; fill it in or remove the row")
    distinct.update(dict.fromkeys(also))
    try:
        values = sorted(distinct)
    except TypeError:
        values = sorted(distinct, key=repr)
    places = {value: place for place, value in enumerate(values)}
    return values, np.fromiter(map(places.__getitem__, column), np.int64, len(column))


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    try:
        return value is None or bool(value != value)
    except TypeError:
        # pandas.NA refuses to be true or false.
        return True


def shown(value: object) -> str:
    return repr(value)[:60]
