"""The table of final labels that `quorum export` and `quorum replay` write, and the files that tables go into."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.files import replacing

COLUMNS = ("task", "question", "label", "source", "confidence", "votes")
SOURCE_NAMES = tuple(source.name.lower() for source in Source)
"""By number."""

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Labelled:
    """One question's part of the table. All but `names` have a row for each task."""

    question: str
    names: Sequence[str]
    """Of the columns of `distribution`."""
    label: Sequence[str | None]
    source: IntArray
    confidence: FloatArray
    """NaN where the task does not ask the question."""
    votes: IntArray
    distribution: FloatArray


def write_label_table(
    path: Path, questions: Sequence[Labelled], tasks: Sequence[str | int], data: Iterable[Mapping[str, object]]
) -> None:
    """A row for each task and question: `COLUMNS`, a `p_<label>` for each label, then `data`, which is read twice."""
    names = list(dict.fromkeys(name for question in questions for name in question.names))
    header = [*COLUMNS, *(f"p_{name}" for name in names)]
    keys = list(dict.fromkeys(key for values in data for key in values))
    writers = [_row_writer(question, names) for question in questions]
    rows = (
        [_cell(task), *write(row), *(_cell(values.get(key)) for key in keys)]
        for row, (task, values) in enumerate(zip(tasks, data, strict=True))
        for write in writers
    )
    _write_cells(path, [*header, *_data_columns(keys, header)], rows)


def _row_writer(part: Labelled, names: Sequence[str]) -> Callable[[int], list[str]]:
    # Most cells are shares. They are formatted a row at a time, and need no guard.
    places, asked = {name: place for place, name in enumerate(part.names)}, _cell(part.question)
    shares = ",".join(f"{{{places[name]}:.6g}}" if name in places else "" for name in names)

    def cells(row: int) -> list[str]:
        start = [asked, _cell(part.label[row]), SOURCE_NAMES[part.source[row]]]
        if isnan(part.confidence[row]):
            return [*start, "", "0", *[""] * len(names)]
        numbers = shares.format(*part.distribution[row].tolist()).split(",")
        return [*start, f"{part.confidence[row]:.6g}", str(part.votes[row]), *numbers]

    return cells


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 in one step, so that no cell runs as a formula in a spreadsheet."""
    _write_cells(path, header, (map(_cell, row) for row in rows))


def write_json_lines(path: Path, records: Iterable[object]) -> None:
    with _text_file(path) as file:
        for record in records:
            file.write(f"{_json(record)}\n")


def write_json_list(path: Path, records: Iterable[object]) -> None:
    with _text_file(path) as file:
        file.write("[")
        for number, record in enumerate(records):
            file.write(f"{',' if number else ''}\n{_json(record)}")
        file.write("\n]\n")


def _write_cells(path: Path, header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    with _text_file(path) as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(rows)


@contextmanager
def _text_file(path: Path) -> Iterator[io.TextIOWrapper]:
    with replacing(path) as file:
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()


def _data_columns(keys: Sequence[str], header: Sequence[str]) -> list[str]:
    """A key keeps its name unless Quorum uses it: the team's `label` becomes `data_label`."""
    ours, taken = set(header), {*header, *keys}
    columns = []
    for name in keys:
        if name in ours:
            while name in taken:
                name = f"data_{name}"
            taken.add(name)
        columns.append(name)
    return columns


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else _json(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
