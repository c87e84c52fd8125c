"""`quorum export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from label_studio_quorum.cli.connection import DEFAULT_DATA_DIR, DataDir, ProjectId
from label_studio_quorum.errors import QuorumError


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    LABEL_STUDIO = "label-studio"


_BY_SUFFIX = {
    "": Format.CSV,
    ".csv": Format.CSV,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.LABEL_STUDIO,
}


def export(
    project: ProjectId,
    out: Annotated[
        Path, typer.Option(dir_okay=False, help="The file to write: .csv, .jsonl, or .json for Label Studio's import.")
    ],
    format: Annotated[Format | None, typer.Option(help="What to write.", show_default="by the file's name")] = None,
    annotators: Annotated[
        bool, typer.Option("--annotators", help="Write each annotator's trust and work, in place of the labels.")
    ] = False,
    data_dir: DataDir = DEFAULT_DATA_DIR,
) -> None:
    """Write each task's label, source, confidence, votes, distribution and data, or the annotators' table."""
    format = format or _BY_SUFFIX.get(out.suffix.lower())
    if format is None:
        raise QuorumError(f"export does not write {out.suffix} files; end the name in .csv, .jsonl or .json")
    if annotators and format == Format.LABEL_STUDIO:
        raise QuorumError("Label Studio cannot import the annotators' table; write it as .csv or .jsonl")
    from label_studio_quorum.jobs.export import export_annotators, export_labels
    from label_studio_quorum.store.database import existing_store

    store = existing_store(data_dir.expanduser())
    write, noun = (export_annotators, "annotator") if annotators else (export_labels, "task")
    count = write(store, store.project(project), out, format)
    typer.echo(f"Wrote {count:,} {noun}{'s' * (count != 1)} to {out}", err=out == Path("/dev/stdout"))
