"""`quorum replay`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from label_studio_quorum.cli.export import saved_message
from label_studio_quorum.cli.features import computed
from label_studio_quorum.cli.options import Assignments, progress_bar
from label_studio_quorum.errors import QuorumError

if TYPE_CHECKING:
    from label_studio_quorum.core.snapshot import Features
    from label_studio_quorum.datasets.folder import DataFolder
    from label_studio_quorum.settings import Settings

SEEDS, TEST_SHARE = 5, 0.25

_COMPARING, _EXPORT = "Comparing methods", "For a Label Studio export"


class Answers(StrEnum):
    CHOICES = "choices"
    NUMBERS = "numbers"


def replay(
    data: Annotated[
        Path,
        typer.Argument(help="A folder with a tasks.csv, or a Label Studio JSON export.", show_default=False),
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.", show_default=False)],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 0,
    assignments: Assignments = None,
    crowd: Annotated[
        str | None,
        typer.Option(
            metavar="KIND=N,...",
            help="Ask a simulated team, such as careful=3,sloppy=1,random=1, in place of recorded votes.",
        ),
    ] = None,
    answers: Annotated[
        Answers | None,
        typer.Option(help="What the labels are. A rating from 1 to 5 needs numbers.", show_default="by their look"),
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD",
            help="A method with any settings of its own, such as 'tdal agreement_level=1.5'. Repeat it for several.",
            rich_help_panel=_COMPARING,
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Runs of each method.", show_default=str(SEEDS), rich_help_panel=_COMPARING),
    ] = None,
    test_share: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=0.9,
            help="The share of groups held out to test the model.",
            show_default=str(TEST_SHARE),
            rich_help_panel=_COMPARING,
        ),
    ] = None,
    question: Annotated[
        str | None, typer.Option(help="The question's name, if there are several.", rich_help_panel=_EXPORT)
    ] = None,
    media: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder that holds the clips.", rich_help_panel=_EXPORT),
    ] = None,
) -> None:
    """Run a method, or compare several, on recorded votes or with a simulated team."""
    from label_studio_quorum.replay.comparison import parse_entries
    from label_studio_quorum.replay.report import make_out_folder
    from label_studio_quorum.replay.voters import choose_voters
    from label_studio_quorum.typed_settings import parse_assignments

    if compare:
        entries = parse_entries(compare, assignments or ())
    else:
        settings = parse_assignments(assignments or ())
        entries = {settings.method: settings}
    folder = _read(data, question, media, answers)
    # Whatever would be refused is refused before any long work.
    for settings in entries.values():
        choose_voters(folder, crowd, settings, seed)
    make_out_folder(out)
    if compare or seeds or test_share is not None:
        share = TEST_SHARE if test_share is None else test_share
        _compare(folder, entries, crowd, range(seed, seed + (seeds or SEEDS)), share, out)
    else:
        _run(folder, settings, crowd, seed, out)


def features_for(folder: "DataFolder", settings: "Settings") -> "Features | None":
    from label_studio_quorum.features import ExtractorUnavailable
    from label_studio_quorum.features.folders import readers_for
    from label_studio_quorum.features.local import extract_files_once

    if settings.features is None and folder.features is not None:
        return folder.features
    try:
        if (readers := readers_for(folder, settings)) is None:
            return None
        if folder.text_field != "text" and any(reader.input.kind == "text" for reader in readers.chosen):
            typer.echo(f"Taking each task's text from its field {folder.text_field!r:.60}.", err=True)
        return computed(folder, readers, extract_files_once)
    except ExtractorUnavailable as error:
        typer.echo(f"Warning: going on without the model: {error}", err=True)
        return None


def _read(data: Path, question: str | None, media: Path | None, answers: Answers | None) -> "DataFolder":
    from label_studio_quorum.datasets.export import read_export
    from label_studio_quorum.datasets.folder import look_alike_labels, look_alikes, read_folder
    from label_studio_quorum.datasets.numbers import as_numbers, assume

    is_export = data.is_file() or data.suffix.lower() == ".json"
    if not is_export and (question or media):
        raise QuorumError("--question and --media are for a Label Studio export; leave them out for a data folder")
    folder = read_export(data, question, media) if is_export else read_folder(data)
    numeric, note = (answers == Answers.NUMBERS, None) if answers else assume(folder)
    if note:
        typer.echo(note, err=True)
    alike = {
        "annotators": look_alikes(folder.votes.annotators if folder.votes else ()),
        "labels": [] if numeric else look_alike_labels(folder),
    }
    for what, groups in alike.items():
        for group in groups:
            typer.echo(f"Warning: {' and '.join(map(ascii, group))} count as different {what}.", err=True)
    return as_numbers(folder) if numeric else folder


def _run(folder: "DataFolder", settings: "Settings", crowd: str | None, seed: int, out: Path) -> None:
    from label_studio_quorum.features.folders import readers_for
    from label_studio_quorum.insight.history import Recorder
    from label_studio_quorum.replay import loop
    from label_studio_quorum.replay.report import describe, moment_of, summarise, write_html, write_report
    from label_studio_quorum.replay.voters import choose_voters
    from label_studio_quorum.saved_model import Maker, detached, write_model

    labels, voters = choose_voters(folder, crowd, settings, seed)
    features, tasks, recorder = features_for(folder, settings), len(folder.tasks), Recorder()
    with progress_bar("Closing tasks") as progress:
        run = loop.replay(
            labels,
            tasks,
            features,
            voters,
            settings,
            seed,
            lambda _, closed: progress(closed, tasks),
            watch=lambda run: recorder.watch(moment_of(run, settings), 0),
        )
    summary = summarise(folder, run, settings, crowd)
    write_report(out, folder, run, summary)
    write_html(out, folder, run, settings, recorder, summary)
    typer.echo(f"{describe(summary)}\nWrote report.html, labels.csv, votes.csv and summary.json to {out}.")
    ready_made, path = settings.features is None and folder.features is not None, out / "classifier.safetensors"
    maker = None if ready_made or features is None else Maker.of(readers_for(folder, settings))
    if features and (model := detached(run.snapshot, settings, maker, run.model)):
        write_model(path, model)
        typer.echo(saved_message(path, settings.method))
    else:
        # An earlier run's would pass for this one's.
        path.unlink(missing_ok=True)


def _compare(
    folder: "DataFolder", entries: dict[str, "Settings"], crowd: str | None, seeds: range, share: float, out: Path
) -> None:
    from label_studio_quorum.replay.comparison import compare, table, write_comparison

    with_features = {name: (settings, features_for(folder, settings)) for name, settings in entries.items()}
    with progress_bar("Running") as progress:
        trials = compare(folder, with_features, crowd, seeds, share, progress)
    write_comparison(out, trials, seeds)
    Console().print(table(trials))
    against = "truth.csv" if folder.truth else f"the {'median' if folder.numeric else 'majority'} of all recorded votes"
    typer.echo(f"Scored against {against}. Wrote comparison.csv, curves.csv and curves.svg to {out}.")
