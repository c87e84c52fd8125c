"""`quorum replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from label_studio_quorum.cli.features import DataDir, report_problems
from label_studio_quorum.cli.options import Assignments, progress_bar

if TYPE_CHECKING:
    from label_studio_quorum.core.snapshot import Features
    from label_studio_quorum.replay.folder import DataFolder


def replay(
    data_dir: DataDir,
    out: Annotated[
        Path, typer.Option(help="The folder for labels.csv, votes.csv and summary.json.", show_default=False)
    ],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 0,
    assignments: Assignments = None,
    crowd: Annotated[
        str | None,
        typer.Option(
            metavar="KIND=N,...",
            help="Ask a simulated team, such as careful=3,sloppy=1,random=1, in place of recorded votes.",
        ),
    ] = None,
) -> None:
    """Run the method on a data folder's recorded votes, or with a simulated team."""
    from label_studio_quorum.replay import loop
    from label_studio_quorum.replay.folder import look_alike_labels, read_folder
    from label_studio_quorum.replay.report import describe, make_out_folder, summarise, write_report
    from label_studio_quorum.replay.voters import choose_voters
    from label_studio_quorum.settings import parse_assignments

    settings, folder = parse_assignments(assignments or ()), read_folder(data_dir)
    labels, voters = choose_voters(folder, crowd, settings, seed)
    for group in look_alike_labels(folder):
        typer.echo(f"Warning: {' and '.join(map(ascii, group))} count as different labels.", err=True)
    make_out_folder(out)
    features, tasks = _features(folder, settings.features), len(folder.tasks)
    with progress_bar("Closing tasks") as progress:
        run = loop.replay(labels, tasks, features, voters, settings, seed, lambda _, closed: progress(closed, tasks))
    summary = summarise(folder, run, settings, crowd)
    write_report(out, folder, run, summary)
    typer.echo(f"{describe(summary)}\nWrote labels.csv, votes.csv and summary.json to {out}.")


def _features(folder: "DataFolder", name: str | None) -> "Features | None":
    from label_studio_quorum.features import ExtractorUnavailable, choose_extractor
    from label_studio_quorum.features.local import extract_files_once
    from label_studio_quorum.replay.folder import features_from

    if name is None and folder.features is not None:
        return folder.features
    try:
        if (extractor := choose_extractor(name, folder.kind)) is None:
            return None
        with progress_bar("Computing features") as progress:
            extracted = extract_files_once(extractor, folder.files, progress)
    except ExtractorUnavailable as error:
        typer.echo(f"Warning: going on without the model: {error}", err=True)
        return None
    report_problems(folder.tasks, extracted.problems)
    return features_from(extracted.rows) if extracted.rows.size else None
