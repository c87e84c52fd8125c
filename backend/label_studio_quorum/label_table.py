"""The table of final labels that `quorum export` and `quorum replay` write."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from label_studio_quorum.core.arrays import FloatArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL, Source
from label_studio_quorum.files import replacing

COLUMNS = ("task", "question", "label", "source", "confidence", "votes")

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_label_table(
    path: Path,
    *,
    question: str,
    labels: Sequence[str],
    tasks: Sequence[str | int],
    label: IntArray,
    source: IntArray,
    confidence: FloatArray,
    votes: IntArray,
    distribution: FloatArray,
    data: Sequence[Mapping[str, object]],
) -> None:
    """One row a task: `COLUMNS`, a `p_<label>` for each label, then the task's data."""
    header = [*COLUMNS, *(f"p_{name}" for name in labels)]
    keys = list(dict.fromkeys(key for values in data for key in values))
    rows = (
        [
            task,
            question,
            None if label[row] == NO_LABEL else labels[label[row]],
            Source(source[row]).name.lower(),
            f"{confidence[row]:.6g}",
            int(votes[row]),
            *(f"{share:.6g}" for share in distribution[row].tolist()),
            *(data[row].get(key) for key in keys),
        ]
        for row, task in enumerate(tasks)
    )
    write_csv(path, [*header, *_data_columns(keys, header)], rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 in one step, so that no cell runs as a formula in a spreadsheet."""
    with replacing(path) as file:
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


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
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
