"""The features of a data folder or an export, which has no label config to say what its tasks show."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from label_studio_quorum.core.snapshot import Features
from label_studio_quorum.datasets.folder import DataFolder
from label_studio_quorum.features.extractor import Extractor
from label_studio_quorum.features.joining import join
from label_studio_quorum.features.local import Extracted, Source
from label_studio_quorum.features.readers import TABLE, Block, Readers, choose_readers, read_in_place
from label_studio_quorum.features.text import TextForm, text_in
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.settings import Settings

SUFFIXES = {
    "audio": (
        *(".wav", ".w64", ".aif", ".aiff", ".flac", ".mp3", ".aac", ".ogg", ".oga", ".opus"),
        *(".m4a", ".mp4", ".mov", ".mka", ".mkv", ".webm"),
    ),
    "image": (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif"),
    "text": (".txt", ".md", ".html", ".htm"),
}
_NO_CELLS = ("file", "text", "group")


class Computed(NamedTuple):
    features: Features | None
    problems: dict[int, str]
    """Why one of a task's inputs could not be read."""


def readers_for(folder: DataFolder, settings: Settings) -> Readers | None:
    inputs = [Input(_kind_of(folder.files), "file")] if any(folder.files) else []
    if folder.text_field:
        inputs.append(Input("text", folder.text_field, TextForm()))
    # Only when asked for: the other columns may hold anything, even the answers.
    if TABLE in settings.feature_names:
        inputs.append(Input("table", TABLE))
    return choose_readers(inputs, settings)


def folder_features(
    folder: DataFolder, readers: Readers, extract: Callable[[Extractor, Sequence[Source]], Extracted]
) -> Computed:
    blocks = []
    problems: dict[int, str] = {}
    for reader in readers.for_tasks(folder.data):
        if reader.extractor:
            is_text = reader.input.kind == "text"
            sources = [text_in(reader.input.value(row)) for row in folder.data] if is_text else folder.files
            extracted = extract(reader.extractor, sources)
            problems |= extracted.problems
            if extracted.rows.size:
                # In place, since these rows are most of the memory that is used.
                known = np.isfinite(extracted.rows.sum(axis=1, dtype=np.float64))
                extracted.rows[~known] = 0
                blocks.append(Block(reader, Features(extracted.rows, known)))
        else:
            tables = [{TABLE: table_in(row)} for row in folder.data] if reader.input.kind == "table" else None
            blocks.append(read_in_place(reader, tables or folder.data))
    features = join(blocks)
    if features:
        lacking = np.flatnonzero(~features.known).tolist()
        problems = dict.fromkeys(lacking, "its cells are empty, or its vector is unlike the others") | problems
    return Computed(features, dict(sorted(problems.items())))


def table_in(row: Mapping[str, object]) -> object:
    """The field that holds an object, as an export's tables do, or else the row's other columns."""
    objects = (value for value in row.values() if isinstance(value, dict))
    return row.get(TABLE) or next(objects, {key: value for key, value in row.items() if key not in _NO_CELLS})


def _kind_of(files: Sequence[Path | None]) -> str:
    images = [file.suffix.lower() in SUFFIXES["image"] for file in files if file]
    return "image" if 2 * sum(images) > len(images) else "audio"
