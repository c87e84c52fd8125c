"""A Label Studio JSON export, read as the tasks and recorded votes of a finished project."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from label_studio_quorum.core.scale import text_of
from label_studio_quorum.datasets.folder import DataFolder, recorded_votes
from label_studio_quorum.datasets.numbers import number_in
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features.text import as_text
from label_studio_quorum.label_studio.copies import mark_in

MAX_EXPORT_BYTES = 1_000_000_000
MAX_DEPTH = 32
"""Of the folders in an address that are compared."""

_HOW = "in Label Studio, choose Export and then JSON"
_ADDRESS = re.compile(r"(\w[\w+-]*://|/data/|/tasks/|/storage-data/|data:\w+/)|[^ ]*\.\w{2,4}$")


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Person(_Part):
    """A snapshot can spell out what a plain export gives as an id."""

    id: str
    email: str | None = None


class _Answer(NamedTuple):
    labels: list[str]
    written: str | None
    """The label that Quorum wrote there, if it did."""
    numeric: bool = False


class _Annotation(_Part):
    completed_by: _Person | str | None
    updated_by: _Person | str | None = None
    result: list[dict[str, Any]] | None
    was_cancelled: bool = False
    updated_at: str | None = None

    def answers(self) -> dict[str, _Answer]:
        """For each question."""
        found = {}
        for item in () if self.was_cancelled else self.result or ():
            match item:
                # A choice for one region has that region's place beside it, and says nothing of the task.
                case {"from_name": str(name), "value": {"choices": [_, *_] as choices, **place}} if not place:
                    found[name] = _Answer(list(map(str, choices)), _written_by_quorum(item))
                case {"from_name": str(name), "value": {"rating": given, **place} | {"number": given, **place}}:
                    if not place and given not in (None, ""):
                        written = _written_by_quorum(item)
                        found[name] = _Answer([_respelt(str(given))], written and _respelt(written), numeric=True)
        return found


class _Task(_Part):
    id: str
    data: dict[str, Any]
    meta: Any = None
    annotations: list[_Annotation]


def read_export(path: Path, question: str | None = None, media: Path | None = None) -> DataFolder:
    """Only people's answers are votes: not skips, Quorum's final labels, or anything on a check's copy."""
    tasks = [task for task in _tasks(path) if mark_in(task.meta) is None]
    if not tasks:
        raise QuorumError(f"{path} has no tasks; export a project that has been labelled")
    if len({task.id for task in tasks}) < len(tasks):
        raise QuorumError(f"{path} has two tasks with the same id; export one project, once")
    given = [
        (number, annotation, annotation.answers())
        for number, task in enumerate(tasks)
        # Label Studio lets a person answer twice. As there, the later answer stands.
        for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at or "")
    ]
    question = _question(path, question, {name for _, _, answers in given for name in answers})
    picked, numeric = [], False
    for task, annotation, answers in given:
        choices, written, is_number = answers.get(question, _Answer([], None))
        numeric |= is_number
        if len(choices) > 1:
            raise QuorumError(
                f"{path}: task {tasks[task].id[:60]} has several answers to {question!r} by one person; "
                "replay needs a single-choice question"
            )
        picked += [(task, annotation, label, written) for label in choices]
    if not (votes := _peoples(picked)):
        raise QuorumError(f"{path} has no votes by people, only Quorum's labels; export the annotations of everyone")
    data = tuple(task.data for task in tasks)
    files = _files(data, media) if media else (None,) * len(tasks)
    names = tuple(task.id for task in tasks)
    items = (item for _, annotation, _ in given for item in annotation.result or ())
    field = _text_field(data, next(str(item.get("to_name")) for item in items if item.get("from_name") == question))
    return DataFolder(path, names, data, files, votes=recorded_votes(votes), numeric=numeric, text_field=field)


def _tasks(path: Path) -> list[_Task]:
    try:
        if path.stat().st_size > MAX_EXPORT_BYTES:
            raise QuorumError(f"{path} is larger than {MAX_EXPORT_BYTES:,} bytes; export a part of the project")
        return TypeAdapter(list[_Task]).validate_python(json.loads(path.read_bytes()))
    except OSError as error:
        raise QuorumError(f"cannot read {path} ({error.strerror}); check its name and permissions") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"[{part!r}]" for part in first["loc"][:4]) or "the top"
        raise QuorumError(f"{path} is not a full export (at {where}: {first['msg']}); {_HOW}, not JSON-MIN") from None
    except (ValueError, RecursionError) as error:
        raise QuorumError(f"{path} is not JSON ({error}); name a data folder or, {_HOW}") from None


def _peoples(picked: list[tuple[int, _Annotation, str, str | None]]) -> dict[tuple[int, str], str]:
    """The votes among rows of a task, an annotation, its label and the label that Quorum wrote into it."""
    quorum = {
        _id(one.completed_by)
        for _, one, label, written in picked
        if label == written and _id(one.updated_by) in (None, _id(one.completed_by))
    }
    votes = {}
    for task, one, label, written in picked:
        # A final label that a person has changed is their vote, though it may still be in Quorum's name.
        author = (one.updated_by or one.completed_by) if _id(one.completed_by) in quorum else one.completed_by
        if label != written and _id(author) not in quorum:
            votes[task, _name(author)] = label
    return votes


def _written_by_quorum(item: dict[str, Any]) -> str | None:
    match item:
        case {"meta": {"quorum": {"label": str(label)}}}:
            return label
    return None


def _respelt(text: str) -> str:
    return text if "," in text or (number := number_in(text)) is None else text_of(number)


def _id(person: _Person | str | None) -> str | None:
    return person.id if isinstance(person, _Person) else person


def _name(person: _Person | str | None) -> str:
    return (person.email if isinstance(person, _Person) else None) or _id(person) or "deleted account"


def _question(path: Path, wanted: str | None, found: set[str]) -> str:
    if not found:
        raise QuorumError(f"{path} has no answer to a single choice, a rating or a number; export a project with one")
    if wanted in found or (wanted is None and len(found) == 1):
        return wanted or found.pop()
    raise QuorumError(f"{path} has answers to {', '.join(map(repr, sorted(found)[:20]))}; pick one with --question")


def _text_field(data: Sequence[Mapping[str, object]], shown: str) -> str | None:
    """An export has no label config. It names only the tag that was `shown`, which is often named as its field is."""
    lengths: Counter[str] = Counter()
    for values in data:
        lengths.update({name: len(as_text(value)) for name, value in values.items()})
    field = next((name for name in (shown, "text") if lengths[name]), max(lengths, key=lengths.__getitem__, default=""))
    texts = [text for values in data if (text := as_text(values.get(field)))]
    return field if 2 * sum(bool(_ADDRESS.match(text)) for text in texts) < len(texts) else None


def _files(data: Iterable[Mapping[str, object]], media: Path) -> tuple[Path | None, ...]:
    """An export's addresses are never fetched. They only pick among the files that are under `media`."""
    by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for folder, _, names in os.walk(media):
        for file in (Path(folder, name) for name in names):
            parts = file.relative_to(media).parts
            for start in range(len(parts)):
                by_ending[parts[start:]].append(file)

    def file_of(values: Mapping[str, object]) -> Path | None:
        for address in (value for value in values.values() if isinstance(value, str)):
            # Local files are served as /data/local-files/?d=PATH. Any other query is a signature.
            parts = PurePosixPath(unquote(address.rpartition("?d=")[2].partition("?")[0])).parts[-MAX_DEPTH:]
            for start in range(len(parts)):
                if len(matches := by_ending.get(parts[start:], [])) == 1:
                    return matches[0]
        return None

    files = tuple(map(file_of, data))
    if not any(files):
        raise QuorumError(f"no task names a file under {media}; give --media the folder that holds the clips")
    return files
