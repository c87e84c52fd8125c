"""A data folder: tasks.csv, and any of votes.csv, truth.csv and features.npy."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray, IntArray
from label_studio_quorum.core.snapshot import NO_LABEL, Features
from label_studio_quorum.datasets.sheet import Row, read_rows
from label_studio_quorum.errors import QuorumError

_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class RecordedVotes:
    """Each array has shape (votes,). Sorted by task and annotator, with at most one vote for each pair."""

    labels: tuple[str, ...]
    """The labels that were voted for, and no others: the rest would give the truth away."""
    annotators: tuple[str, ...]
    task: IntArray
    annotator: IntArray
    label: IntArray
    number: FloatArray | None = None
    """If the labels are numbers, ascending: what was really voted. `label` is the nearest to it."""

    @property
    def numeric(self) -> bool:
        return self.number is not None


@dataclass(frozen=True)
class Truth:
    """For scoring and for simulated annotators only."""

    labels: tuple[str, ...]
    label: IntArray
    """Shape (tasks,). An index into this class's `labels`, or `NO_LABEL`."""
    numeric: bool = False


@dataclass(frozen=True)
class DataFolder:
    """Tasks are numbered in the order of tasks.csv, or of a Label Studio export."""

    path: Path
    tasks: tuple[str, ...]
    data: tuple[Mapping[str, object], ...]
    """Each task's other columns, such as `file`, `text` and `group`."""
    files: tuple[Path | None, ...] = ()
    """Each task's file, if it names one."""
    features: Features | None = None
    votes: RecordedVotes | None = None
    truth: Truth | None = None
    numeric: bool | None = None
    """Whether the labels are numbers, where that is known: an export says so, and a folder does not."""
    text_field: str | None = None
    """Where in `data` the tasks' text is, if they have any."""

    @property
    def groups(self) -> tuple[str, ...]:
        """Each task's speaker or fold; empty if it has none."""
        return tuple("" if row.get("group") is None else str(row["group"]) for row in self.data)


def read_folder(path: Path) -> DataFolder:
    folder = read_tasks(path)
    numbers = {name: number for number, name in enumerate(folder.tasks)}
    features, votes, truth = path / "features.npy", path / "votes.csv", path / "truth.csv"
    return replace(
        folder,
        features=_read_features(features, len(numbers)) if features.exists() else None,
        votes=_read_votes(votes, numbers) if votes.exists() else None,
        truth=_read_truth(truth, numbers) if truth.exists() else None,
    )


def read_tasks(folder: Path) -> DataFolder:
    """Read tasks.csv alone."""
    path = folder / "tasks.csv"
    if not path.is_file():
        raise QuorumError(f"there is no {path}; name a folder that holds a tasks.csv with a task column")
    data: dict[str, Mapping[str, str]] = {}
    for line, row in _filled_rows(path, ["task"]):
        name = row.pop("task")
        if name in data:
            raise QuorumError(f"{path}, line {line}: task {name[:60]!r} is listed twice; give each its own name")
        if _TOTAL.fullmatch(name) and not (row.get("file") or row.get("text")):
            raise QuorumError(f"{path}, line {line}: {name!r} looks like a sum and not a task; remove or rename it")
        data[name] = row
    if not data:
        raise QuorumError(f"{path} lists no tasks; add a row for each")
    files = (folder / row["file"].replace("\\", "/") if row.get("file") else None for row in data.values())
    text_field = "text" if any(row.get("text") for row in data.values()) else None
    return DataFolder(folder, tuple(data), tuple(data.values()), tuple(files), text_field=text_field)


def look_alike_labels(folder: DataFolder) -> list[list[str]]:
    return look_alikes(label for part in (folder.votes, folder.truth) if part for label in part.labels)


def look_alikes(names: Iterable[str]) -> list[list[str]]:
    """Groups that differ only in letter case, Unicode form or a full stop. Usually a slip, but not always."""
    groups: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        groups.setdefault(unicodedata.normalize("NFKC", name).casefold().removesuffix("."), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def features_from(rows: FeatureArray) -> Features:
    """A row that is not finite throughout stands for a task with no features."""
    known = np.asarray(np.isfinite(rows).all(axis=1))
    return Features(np.where(known[:, None], rows, np.float32(0)), known)


def recorded_votes(answers: Mapping[tuple[int, str], str]) -> RecordedVotes | None:
    """From the label that each annotator gave each task."""
    if not answers:
        return None
    pairs = sorted(answers)
    annotators, annotator = _numbered([name for _, name in pairs])
    labels, label = _numbered([answers[pair] for pair in pairs])
    return RecordedVotes(labels, annotators, np.array([task for task, _ in pairs], np.int64), annotator, label)


def _read_votes(path: Path, numbers: Mapping[str, int]) -> RecordedVotes | None:
    # Label Studio lets a person answer twice. As there, the later answer stands.
    answers = {
        (_task_number(path, line, row, numbers), row["annotator"]): row["label"]
        for line, row in _filled_rows(path, ["task", "annotator", "label"])
    }
    return recorded_votes(answers)


def _read_truth(path: Path, numbers: Mapping[str, int]) -> Truth | None:
    known: dict[int, str] = {}
    for line, row in read_rows(path, ["task", "label"]):
        if row["label"] and known.setdefault(_task_number(path, line, row, numbers), row["label"]) != row["label"]:
            raise QuorumError(f"{path}, line {line}: task {row['task'][:60]!r} has a second label; keep one")
    if not known:
        return None
    label = np.full(len(numbers), NO_LABEL, np.int64)
    labels, label[list(known)] = _numbered(list(known.values()))
    return Truth(labels, label)


def _read_features(path: Path, tasks: int) -> Features:
    try:
        rows = np.lib.format.open_memmap(path, "r").astype(np.float32, casting="same_kind", subok=False)
    except (OSError, ValueError, TypeError):
        raise QuorumError(f"{path} is not an array of numbers; write it with numpy.save or quorum features") from None
    if rows.ndim != 2 or len(rows) != tasks or not rows.size:
        raise QuorumError(f"{path} has shape {rows.shape}; give it one row for each of the {tasks:,} tasks")
    return features_from(rows)


def _filled_rows(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    for line, row in read_rows(path, needed):
        for column in needed:
            if not row[column]:
                raise QuorumError(f"{path}, line {line}: the {column} is empty; fill it in or remove the row")
        yield line, row


def _task_number(path: Path, line: int, row: Mapping[str, str], numbers: Mapping[str, int]) -> int:
    if row["task"] not in numbers:
        raise QuorumError(
            f"{path}, line {line}: task {row['task'][:60]!r} is not in tasks.csv; spell it alike or remove the row"
        )
    return numbers[row["task"]]


def _numbered(names: Sequence[str]) -> tuple[tuple[str, ...], IntArray]:
    """The distinct names in order, and each name's place among them."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return tuple(places), np.array([places[name] for name in names], np.int64)
