"""The columns of a table of votes in whatever form a notebook holds it, and numbers for their values."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress, count
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import IntArray, distinct, stable_order
from label_studio_quorum.datasets.sheet import read_rows
from label_studio_quorum.errors import QuorumError

ROLES = ("task", "annotator", "label")


def read_votes(
    votes: Any, columns: Sequence[Hashable], more_tasks: Sequence[Any]
) -> tuple[list[list[Any]], list[IntArray]]:
    """The tasks, annotators and labels, and each vote's place among each, in order of task and then annotator.

    If someone voted on a task twice, the later row stands.
    """
    of_task, of_annotator, of_label = _read_columns(votes, columns)
    tasks, task = _numbered(of_task, "task", also=more_tasks)
    annotators, annotator = _numbered(of_annotator, "annotator")
    labels, label = _numbered(of_label, "label")
    pairs = task * len(annotators) + annotator
    order = stable_order(pairs)
    pairs = pairs[order]
    stands = np.append(pairs[1:] != pairs[:-1], True)
    return [tasks, annotators, labels], [*np.divmod(pairs[stands], len(annotators)), label[order[stands]]]


def _read_columns(votes: Any, columns: Sequence[Hashable]) -> list[Any]:
    """The three columns: lists, or arrays and Series where those can be numbered as they are."""
    if isinstance(columns, str) or len(set(columns)) != len(columns) or len(columns) != 3:
        raise QuorumError("columns must be three different names: of the task, the annotator and the label")
    if isinstance(votes, str | os.PathLike):
        found = _from_file(Path(votes).expanduser(), [str(name).strip().lower() for name in columns])
    elif isinstance(votes, Mapping) or hasattr(votes, "columns"):
        _require_columns(list(votes if isinstance(votes, Mapping) else votes.columns), columns)
        found = [_column(votes[name], name) for name in columns]
    else:
        found = _from_rows(listed(votes, "votes"), columns)
    if len({len(column) for column in found}) > 1:
        raise QuorumError("the columns differ in length; give each a value for every vote")
    if not len(found[0]):
        raise QuorumError("there are no votes; give a row for each answer")
    return found


def _column(values: Any, name: Hashable) -> Any:
    dtype, is_series = getattr(values, "dtype", None), hasattr(values, "factorize")
    kind = dtype.kind if isinstance(dtype, np.dtype) else None
    if kind in ("i", "u") and (is_series or type(values) is np.ndarray) and values.ndim == 1:
        return np.asarray(values)
    # Among objects of any type, pandas has its own idea of which are equal.
    return values if is_series and kind != "O" else listed(values, f"the column {shown(name)}")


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


def _numbered(column: Any, role: str, also: Sequence[Any] = ()) -> tuple[list[Any], IntArray]:
    """The distinct values, sorted so that the order of rows changes nothing, and each row's place among them."""
    try:
        found, place = _distinct(column)
    except (TypeError, NotImplementedError):
        raise QuorumError(f"a {role} is a list or the like; give each vote one {role}, as text or a number") from None
    if not isinstance(column, np.ndarray) and (missing := list(compress(count(), map(_is_missing, found)))):
        row = np.isin(place, missing).argmax()
        raise QuorumError(f"row {row:,} (counting from 0): the {role} is missing; fill it in or remove the row")
    if also:
        found = list(dict.fromkeys([*found, *also]))
    elif isinstance(column, np.ndarray):
        return found, place
    try:
        order = sorted(range(len(found)), key=found.__getitem__)
    except TypeError:
        order = sorted(range(len(found)), key=lambda number: repr(found[number]))
    return [found[number] for number in order], np.argsort(order)[place]


def _distinct(column: Any) -> tuple[list[Any], IntArray]:
    """Only an array's come sorted. Making a Python object for each row takes longer than all the rest."""
    if isinstance(column, np.ndarray):
        values, place = distinct(column)
        return values.tolist(), place
    if isinstance(column, list):
        places: defaultdict[Any, int] = defaultdict(count().__next__)
        place = np.fromiter(map(places.__getitem__, column), np.int64, len(column))
        return list(places), place
    place, values = column.factorize(use_na_sentinel=False)
    return values.tolist(), place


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
