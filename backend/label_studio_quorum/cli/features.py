"""`quorum features`."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from label_studio_quorum.cli.options import Assignments, progress_bar
from label_studio_quorum.errors import QuorumError

PROBLEMS_SHOWN = 20

DataDir = Annotated[Path, typer.Argument(metavar="DATA_DIR", help="A folder with a tasks.csv.", show_default=False)]


def features(
    data_dir: DataDir,
    out: Annotated[Path, typer.Option(help="The .npy file to write.", dir_okay=False, show_default=False)],
    assignments: Assignments = None,
) -> None:
    """Compute one row of features for each task in a data folder."""
    import numpy as np

    from label_studio_quorum.features import choose_extractor
    from label_studio_quorum.features.local import extract_files
    from label_studio_quorum.files import replacing
    from label_studio_quorum.replay.folder import read_tasks
    from label_studio_quorum.settings import parse_assignments

    settings, folder = parse_assignments(assignments or ()), read_tasks(data_dir)
    if folder.kind is None:
        raise QuorumError(
            f"{data_dir / 'tasks.csv'} has no files or texts; add a file column of clips' paths, or a text column"
        )
    if (extractor := choose_extractor(settings.extractor_name(folder.kind), folder.kind)) is None:
        raise QuorumError("features is none, which leaves nothing to compute; leave it out or name an extractor")
    # Opened first, so that a wrong path is refused before the work and not after it.
    with replacing(out) as file:
        with progress_bar("Computing features") as progress:
            extracted = extract_files(extractor, folder.sources, progress)
        report_problems(folder.tasks, extracted.problems)
        if not extracted.rows.size:
            raise QuorumError(f"no file could be read; the file column holds paths of clips, relative to {data_dir}")
        np.save(file, extracted.rows)
    missing = f", {len(extracted.problems):,} of them NaN" if extracted.problems else ""
    typer.echo(f"Wrote {len(extracted.rows):,} rows of {extracted.rows.shape[1]:,} features to {out}{missing}.")


def report_problems(tasks: Sequence[str], problems: Mapping[int, str]) -> None:
    for row, problem in islice(problems.items(), PROBLEMS_SHOWN):
        typer.echo(f"Warning: task {tasks[row]!r} has no features: {problem}", err=True)
    if len(problems) > PROBLEMS_SHOWN:
        typer.echo(f"Warning: {len(problems) - PROBLEMS_SHOWN:,} more tasks have no features.", err=True)
