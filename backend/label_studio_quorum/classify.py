"""A saved model's labels for files, texts and data folders, a batch at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray
from label_studio_quorum.core.scale import best_label, chance_of
from label_studio_quorum.core.snapshot import NO_LABEL, Features
from label_studio_quorum.datasets.folder import read_folder, read_tasks
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features.folders import SUFFIXES, table_in
from label_studio_quorum.features.joining import rejoin
from label_studio_quorum.features.local import Extracted, Progress, Source, extract_files
from label_studio_quorum.features.readers import Reader
from label_studio_quorum.features.table import cells_of, table_features
from label_studio_quorum.features.text import MAX_STORED_BYTES, Text, TextForm, as_text, text_in
from label_studio_quorum.features.vectors import vector_features
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.label_table import write_csv, write_json_lines
from label_studio_quorum.saved_model import SavedModel

BATCH = 64

_PAGES = (".html", ".htm")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx")


@dataclass(frozen=True)
class Inputs:
    """Each task's name, and what its features come from."""

    tasks: Sequence[str]
    sources: Sequence[Sequence[Any]] = ()
    """For each task and each of the model's readers: a `Source`, a table, a vector, or None."""
    ready: Features | None = None
    """In place of `sources`, for a model that has no readers."""
    passed_over: int = 0
    """Files in a folder that are of another kind."""


@dataclass(frozen=True)
class Verdict:
    task: str
    label: int = NO_LABEL
    confidence: float = 0.0
    distribution: FloatArray | None = None
    error: str | None = None


def kinds_read(readers: Sequence[Reader]) -> str:
    return " and ".join(dict.fromkeys(str(reader.input.kind) for reader in readers))


def inputs_at(path: Path, readers: Sequence[Reader]) -> Inputs:
    """A file, a data folder, or any other folder. A model of ready-made features has no `readers`."""
    folder, reads = path.parent if path.name == "tasks.csv" else path, f"the model reads {kinds_read(readers)}"
    if not readers:
        if not (folder / "features.npy").is_file() or (data := read_folder(folder)).features is None:
            raise QuorumError(
                f"the model was trained on a features.npy, and {path} is no data folder with one; "
                "for a model that reads clips or texts, replay with --set features=NAME"
            )
        return Inputs(data.tasks, ready=data.features)
    lone = _lone_kinds(readers)
    columns = " and ".join(_column(reader.input, lone) for reader in readers)
    if (folder / "tasks.csv").is_file():
        data = read_tasks(folder)
        sources = [[_in_row(reader.input, row, folder, lone) for reader in readers] for row in data.data]
        if not any(map(any, sources)):
            raise QuorumError(f"{reads}, and {folder / 'tasks.csv'} has none; add a {columns} column")
        return Inputs(data.tasks, sources)
    if path.suffix.lower() in _TABLES or not lone:
        fault = f"{path} is a table" if lone else f"{reads}, which single files do not give"
        raise QuorumError(f"{fault}; save it as tasks.csv, with the columns task and {columns}")
    kinds = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes}
    if path.is_dir():
        found = [file for file in sorted(path.rglob("*")) if file.is_file() and not _hidden(file.relative_to(path))]
        files = [file for file in found if kinds.get(file.suffix.lower()) in lone]
        if not files:
            raise QuorumError(f"{reads}, and {path} has no such files and no tasks.csv; name another")
        sources = [_alone(file, kinds[file.suffix.lower()], readers) for file in files]
        return Inputs([*map(str, files)], sources, passed_over=len(found) - len(files))
    kind = kinds.get(path.suffix.lower(), lone[0])
    # Any bytes would pass for a text, and get a label.
    if lone[0] == "text" and kind not in lone:
        raise QuorumError(f"{reads}, and {path} is {kind}; use the model of an {kind} project")
    return Inputs([str(path)], [_alone(path, kind if kind in lone else lone[0], readers)])


def typed_inputs(texts: Sequence[str], readers: Sequence[Reader]) -> Inputs:
    if "text" not in _lone_kinds(readers):
        kinds = " and ".join(str(reader.input.kind) for reader in readers) or "a features.npy"
        raise QuorumError(f"--text is for a text model, and this one reads {kinds}; leave it out")
    return Inputs(texts, [_alone(text_in(text), "text", readers) for text in texts])


def verdicts(
    model: SavedModel, readers: Sequence[Reader], inputs: Sequence[Inputs], progress: Progress
) -> Iterator[Verdict]:
    tasks, sources = [task for one in inputs for task in one.tasks], [item for one in inputs for item in one.sources]
    ready = [row for one in inputs if one.ready for row in _checked(model, one.ready)]
    for start in range(0, len(tasks), BATCH):
        batch = slice(start, start + BATCH)
        extracted = _features(model, readers, sources[batch]) if readers else Extracted(np.array(ready[batch]), {})
        progress(min(start + BATCH, len(tasks)), len(tasks))
        yield from _judged(model, tasks[batch], extracted)


def write_verdicts(path: Path, format: str, model: SavedModel, found: Iterable[Verdict]) -> None:
    """`format` is `csv` or `jsonl`."""
    records = (_record(model, verdict) for verdict in found)
    if format == "jsonl":
        write_json_lines(path, (record | {"distribution": shares or None} for record, shares in records))
    else:
        header = [*_record(model, Verdict(""))[0], *(f"p_{label}" for label in model.labels)]
        write_csv(path, header, ([*record.values(), *map(shares.get, model.labels)] for record, shares in records))


def _lone_kinds(readers: Sequence[Reader]) -> list[str]:
    """Those of which the model reads just one, so that a file needs no column to say which it is."""
    counts = Counter(str(reader.input.kind) for reader in readers if reader.extractor)
    return [kind for kind, count in counts.items() if count == 1]


def _column(shown: Input, lone: Sequence[str]) -> str:
    if shown.kind == "text" and "text" in lone:
        return "text"
    return "file" if shown.kind in lone and len({*lone} - {"text"}) == 1 else shown.name


def _alone(source: Source, kind: str, readers: Sequence[Reader]) -> list[object]:
    return [source if reader.input.kind == kind else None for reader in readers]


def _in_row(shown: Input, row: Mapping[str, object], folder: Path, lone: Sequence[str]) -> object:
    """From the column that is named as in the project's tasks, or else as in any data folder."""
    value = shown.value(row) or row.get(shown.name) or row.get(_column(shown, lone))
    if shown.kind in ("table", "vector"):
        return value or (table_in(row) if shown.kind == "table" else None)
    if not (text := as_text(value)):
        return None
    if shown.text and (shown.inline or shown.name not in row):
        return Text(text, replace(shown.text, linked=False)) if shown.text.markup != "text" else text_in(text)
    with suppress(ValueError, TypeError):
        if shown.listed:
            return tuple(folder / name for name in shown.pieces({shown.name: json.loads(text)}))
    return folder / text.replace("\\", "/")


def _features(model: SavedModel, readers: Sequence[Reader], sources: Sequence[Sequence[Any]]) -> Extracted:
    blocks = []
    problems: dict[int, str] = {}
    for place, reader in enumerate(readers):
        given = [row[place] for row in sources]
        if reader.extractor is None:
            part = model.parts[place]
            if reader.input.kind == "table":
                blocks.append(_with_nan(table_features(part.columns, [*map(cells_of, given)])))
            else:
                blocks.append(_with_nan(found := vector_features(given, part.width)))
                odd = [row for row, value in enumerate(given) if value and not found.known[row]]
                problems |= dict.fromkeys(
                    odd, f"its {reader.input.name} is not a list of {part.width:,} finite numbers"
                )
        elif any(given):
            files = [*map(_as_page, given)] if reader.input.kind == "text" else given
            extracted = extract_files(reader.extractor, files, lambda done, total: None)
            blocks.append(extracted.rows)
            problems |= {row: why for row, why in extracted.problems.items() if given[row] or len(readers) == 1}
        else:
            blocks.append(np.empty((len(given), 0), np.float32))
    if not model.parts:
        return Extracted(blocks[0], problems)
    rows = rejoin(model.parts, blocks, model.projection.centre)
    # An input that is left out is no fault, but a label must not hide one that could not be read.
    rows[list(problems)] = np.nan
    return Extracted(rows, problems)


def _checked(model: SavedModel, features: Features) -> FeatureArray:
    model.require_width(features.values)
    return _with_nan(features)


def _with_nan(features: Features) -> FeatureArray:
    """For the rows that are not known."""
    return np.where(features.known[:, None], features.values, np.float32("nan"))


def _judged(model: SavedModel, tasks: Sequence[str], extracted: Extracted) -> Iterator[Verdict]:
    distribution = np.full((len(tasks), len(model.labels)), np.nan)
    with np.errstate(all="ignore"):
        if extracted.rows.size:
            distribution = model.distribution(extracted.rows)
    known = np.isfinite(distribution).all(axis=1)
    label = best_label(model.scale, np.nan_to_num(distribution))
    confidence = chance_of(model.scale, distribution, label)
    for row, task in enumerate(tasks):
        if known[row]:
            yield Verdict(task, int(label[row]), float(confidence[row]), distribution[row])
        else:
            yield Verdict(task, error=extracted.problems.get(row, "its features are missing or out of range"))


def _record(model: SavedModel, verdict: Verdict) -> tuple[dict[str, object], dict[str, float]]:
    """The fields that come first, and each label's share."""
    record: dict[str, object] = {"task": verdict.task, "label": None, **({"number": None} if model.scale else {})}
    record |= {"confidence": None, "error": verdict.error}
    if verdict.distribution is None:
        return record, {}
    record |= {"label": model.labels[verdict.label], "confidence": round(verdict.confidence, 6)}
    if model.scale:
        point, number = float(model.scale.values[verdict.label]), verdict.distribution @ model.scale.values
        record |= {"label": int(point) if point.is_integer() else point, "number": float(f"{number:.6g}")}
    return record, dict(zip(model.labels, verdict.distribution.round(6).tolist(), strict=True))


def _as_page(source: Source) -> Source:
    """A page is judged by the words that it shows. A file that cannot be opened is left for extraction to report."""
    with suppress(OSError):
        if isinstance(source, Path) and source.suffix.lower() in _PAGES and source.is_file():
            with source.open("rb") as file:
                return Text(file.read(MAX_STORED_BYTES + 1).decode("utf-8-sig", "replace"), TextForm("hypertext"))
    return source


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
