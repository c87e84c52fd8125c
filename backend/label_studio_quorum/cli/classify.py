"""`quorum classify`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from label_studio_quorum.cli.features import PROBLEMS_SHOWN
from label_studio_quorum.cli.options import progress_bar
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.files import STANDARD_OUTPUT


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


_BY_SUFFIX = {"": Format.CSV, ".csv": Format.CSV, ".jsonl": Format.JSONL, ".ndjson": Format.JSONL}


def classify(
    model: Annotated[
        Path, typer.Argument(help="A file from `quorum export --model` or `quorum replay`.", show_default=False)
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            readable=False, help="Clips, images or text files, folders of them, or data folders.", show_default=False
        ),
    ] = None,
    texts: Annotated[
        list[str] | None, typer.Option("--text", help="A text to label, for a text model. Repeat it for several.")
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            dir_okay=False, readable=False, help="The file to write: .csv or .jsonl.", show_default="standard output"
        ),
    ] = STANDARD_OUTPUT,
    format: Annotated[Format | None, typer.Option(help="What to write.", show_default="by the file's name")] = None,
) -> None:
    """Label new clips, texts, images or tables with a saved model, without Label Studio."""
    format = format or _BY_SUFFIX.get(out.suffix.lower())
    if format is None:
        raise QuorumError(f"classify does not write {out.suffix} files; end the name in .csv or .jsonl")
    if not paths and not texts:
        raise QuorumError("there is nothing to label; name files or folders after the model, or pass --text")
    paths = paths or []
    if out.resolve() in {file.resolve() for path in (model, *paths) for file in (path, path / "tasks.csv")}:
        raise QuorumError(f"{out} is one of the inputs; choose another --out")
    from label_studio_quorum.classify import Verdict, inputs_at, kinds_read, typed_inputs, verdicts, write_verdicts
    from label_studio_quorum.saved_model import read_model

    saved = read_model(model)
    readers = saved.readers()
    kind, typed = kinds_read(readers), [typed_inputs(texts, readers)] if texts else []
    inputs = [inputs_at(path, readers) for path in paths] + typed
    if passed_over := sum(one.passed_over for one in inputs):
        typer.echo(f"Passing over {passed_over:,} file{'s' * (passed_over != 1)} not named like {kind}.", err=True)
    total, failed = sum(len(one.tasks) for one in inputs), 0

    def reported() -> Iterator[Verdict]:
        nonlocal failed
        warnings = []
        with progress_bar("Labelling") as progress:
            for verdict in verdicts(saved, readers, inputs, progress):
                failed += verdict.error is not None
                if verdict.error and failed <= PROBLEMS_SHOWN:
                    warnings.append(f"Warning: {verdict.task!r:.200} has no label: {verdict.error}")
                yield verdict
        for warning in warnings:
            typer.echo(warning, err=True)
        # Raised while the table is still being written, so that an earlier one is kept.
        if failed == total:
            raise QuorumError(f"nothing could be read; the model takes {kind or 'finite features'}")

    write_verdicts(out, format, saved, reported())
    place, missing = "" if out == STANDARD_OUTPUT else f" in {out}", f"; {failed:,} could not be read" * bool(failed)
    typer.echo(f"Labelled {total - failed:,} of {total:,}{place}{missing}.", err=True)
