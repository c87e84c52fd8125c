"""A saved model's labels for clips, texts and data folders, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray
from label_studio_quorum.core.scale import best_label, chance_of
from label_studio_quorum.core.snapshot import NO_LABEL, Features
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import Extractor
from label_studio_quorum.features.local import Extracted, Progress, Source, extract_files
from label_studio_quorum.features.text import MAX_STORED_BYTES, Text, TextForm
from label_studio_quorum.label_table import write_csv, write_json_lines
from label_studio_quorum.replay.folder import read_folder, read_tasks
from label_studio_quorum.saved_model import SavedModel

BATCH = 64

_PAGES = (".html", ".htm")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx")
_SUFFIXES = {
    "audio": (
        *(".wav", ".w64", ".aif", ".aiff", ".flac", ".mp3", ".aac", ".ogg", ".oga", ".opus"),
        *(".m4a", ".mp4", ".mov", ".mka", ".mkv", ".webm"),
    ),
    "text": (".txt", ".md", *_PAGES),
}


@dataclass(frozen=True)
class Inputs:
    """Each task's name, and what its features come from."""

    tasks: Sequence[str]
    sources: Sequence[Source] = ()
    ready: Features | None = None
    """In place of `sources`, for a model that has no extractor."""
    passed_over: int = 0
    """Files in a folder that are of another kind."""


@dataclass(frozen=True)
class Verdict:
    task: str
    label: int = NO_LABEL
    confidence: float = 0.0
    distribution: FloatArray | None = None
    error: str | None = None


def inputs_at(path: Path, kind: str | None) -> Inputs:
    """A file, a data folder, or any other folder. `kind` is None for a model of ready-made features."""
    folder = path.parent if path.name == "tasks.csv" else path
    if kind is None:
        if not (folder / "features.npy").is_file() or (data := read_folder(folder)).features is None:
            raise QuorumError(
                f"the model was trained on a features.npy, and {path} is no data folder with one; "
                "for a model that reads clips or texts, replay with --set features=NAME"
            )
        return Inputs(data.tasks, ready=data.features)
    if (folder / "tasks.csv").is_file():
        data = read_tasks(folder)
        sources = replace(data, files=()).sources if kind == "text" else data.files
        if not any(sources):
            column = "text" if kind == "text" else "file"
            raise QuorumError(f"the model reads {kind}, and {folder / 'tasks.csv'} has none; add a {column} column")
        return Inputs(data.tasks, sources)
    if path.is_dir():
        found = [file for file in sorted(path.rglob("*")) if file.is_file() and not _hidden(file.relative_to(path))]
        files = [file for file in found if file.suffix.lower() in _SUFFIXES.get(kind, ())]
        if not files:
            raise QuorumError(f"the model reads {kind}, and {path} has no such files and no tasks.csv; name another")
        return Inputs([*map(str, files)], files, passed_over=len(found) - len(files))
    if path.suffix.lower() in _TABLES:
        raise QuorumError(f"{path} is a table; save it as tasks.csv, with the columns task, and file or text")
    # Any bytes would pass for a text, and get a label.
    if kind == "text" and path.suffix.lower() in _SUFFIXES["audio"]:
        raise QuorumError(f"the model reads text, and {path} is audio; use the model of an audio project")
    return Inputs([str(path)], [path])


def verdicts(
    model: SavedModel, extractor: Extractor | None, inputs: Sequence[Inputs], progress: Progress
) -> Iterator[Verdict]:
    tasks, sources = [task for one in inputs for task in one.tasks], [item for one in inputs for item in one.sources]
    ready = [row for one in inputs if one.ready for row in _checked(model, one.ready)]

    def features(start: int) -> Extracted:
        if extractor is None:
            return Extracted(np.array(ready[start : start + BATCH]), {})
        batch = [_as_page(source) if extractor.kind == "text" else source for source in sources[start : start + BATCH]]
        return extract_files(extractor, batch, lambda done, _: progress(start + done, len(tasks)))

    for start in range(0, len(tasks), BATCH):
        yield from _judged(model, tasks[start : start + BATCH], features(start))


def write_verdicts(path: Path, format: str, model: SavedModel, found: Iterable[Verdict]) -> None:
    """`format` is `csv` or `jsonl`."""
    records = (_record(model, verdict) for verdict in found)
    if format == "jsonl":
        write_json_lines(path, (record | {"distribution": shares or None} for record, shares in records))
    else:
        header = [*_record(model, Verdict(""))[0], *(f"p_{label}" for label in model.labels)]
        write_csv(path, header, ([*record.values(), *map(shares.get, model.labels)] for record, shares in records))


def _checked(model: SavedModel, features: Features) -> FeatureArray:
    """With NaN for the rows that are not known."""
    model.require_width(features.values)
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
