"""`quorum export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from label_studio_quorum.cli.connection import DEFAULT_DATA_DIR, DatabaseUrl, DataDir, ProjectId
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.files import STANDARD_OUTPUT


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
        Path | None,
        typer.Option(dir_okay=False, help="The file to write: .csv, .jsonl, or .json for Label Studio's import."),
    ] = None,
    format: Annotated[Format | None, typer.Option(help="What to write.", show_default="by the file's name")] = None,
    annotators: Annotated[
        bool, typer.Option("--annotators", help="Write each annotator's trust and work, in place of the labels.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save the model in this .safetensors file, for classify.")
    ] = None,
    question: Annotated[str | None, typer.Option(help="Whose model to save, if there are several questions.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Write each task's label, source, confidence, votes, distribution and data, the annotators' table or the model."""
    if out is None and (model is None or annotators or format):
        raise QuorumError("name the file to write: --out FILE for a table, or --model FILE for the model")
    if question and not model:
        raise QuorumError("--question picks the model to save; a table has rows for every question, so leave it out")
    if model and model.suffix.lower() != ".safetensors":
        raise QuorumError(f"the model is a safetensors file; write --model {model.stem or 'model'}.safetensors")
    if out and (format := format or _BY_SUFFIX.get(out.suffix.lower())) is None:
        raise QuorumError(f"export does not write {out.suffix} files; end the name in .csv, .jsonl or .json")
    if annotators and format == Format.LABEL_STUDIO:
        raise QuorumError("Label Studio cannot import the annotators' table; write it as .csv or .jsonl")
    from label_studio_quorum.jobs.reporting.export import export_annotators, export_labels, export_model
    from label_studio_quorum.store.database import existing_store

    store, piped = existing_store(data_dir, database_url), out == STANDARD_OUTPUT
    if out and format:
        write, noun = (export_annotators, "annotator") if annotators else (export_labels, "task")
        count = write(store, store.project(project), out, format)
        typer.echo(f"Wrote {count:,} {noun}{'s' * (count != 1)} to {out}", err=piped)
    if model:
        typer.echo(saved_message(model, export_model(store, store.project(project), model, question)), err=piped)


def saved_message(path: Path, method: str) -> str:
    whose = "" if method == "quorum" else f" It is the default method's model of the same votes, and not {method}'s."
    return f"Saved the model to {path}, for `quorum classify`.{whose}"
