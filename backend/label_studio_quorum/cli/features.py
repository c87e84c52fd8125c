"""`quorum features`."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from label_studio_quorum.cli.options import Assignments, progress_bar
from label_studio_quorum.errors import QuorumError

if TYPE_CHECKING:
    from label_studio_quorum.core.snapshot import Features
    from label_studio_quorum.datasets.folder import DataFolder
    from label_studio_quorum.features import Extractor
    from label_studio_quorum.features.local import Extracted, Progress, Source
    from label_studio_quorum.features.readers import Readers

PROBLEMS_SHOWN = 20

DataDir = Annotated[Path, typer.Argument(metavar="DATA_DIR", help="A folder with a tasks.csv.", show_default=False)]


def features(
    data_dir: DataDir,
    out: Annotated[Path, typer.Option(help="The .npy file to write.", dir_okay=False, show_default=False)],
    assignments: Assignments = None,
) -> None:
    """Compute one row of features for each task in a data folder."""
    import numpy as np

    from label_studio_quorum.datasets.folder import read_tasks
    from label_studio_quorum.features.folders import readers_for
    from label_studio_quorum.features.local import extract_files
    from label_studio_quorum.files import replacing
    from label_studio_quorum.typed_settings import parse_assignments

    settings, folder = parse_assignments(assignments or ()), read_tasks(data_dir)
    if (readers := readers_for(folder, settings)) is None:
        raise QuorumError("features is none, which leaves nothing to compute; leave it out or name an extractor")
    if not readers.for_tasks(folder.data):
        raise QuorumError(
            f"{data_dir / 'tasks.csv'} has no files or texts; add a file column of paths or a text column, "
            "or pass --set features=table to read its other columns"
        )
    # Opened first, so that a wrong path is refused before the work and not after it.
    with replacing(out) as file:
        if (found := computed(folder, readers, extract_files)) is None:
            if not any(reader.extractor for reader in readers.chosen):
                raise QuorumError(f"nothing in {data_dir / 'tasks.csv'} tells its tasks apart; check its columns")
            raise QuorumError(f"no file could be read; the file column holds paths of files, relative to {data_dir}")
        rows, lacking = found.values, np.count_nonzero(~found.known)
        rows[~found.known] = np.nan
        np.save(file, rows)
    missing = f", {lacking:,} of them NaN" if lacking else ""
    typer.echo(f"Wrote {len(rows):,} rows of {rows.shape[1]:,} features to {out}{missing}.")


def computed(
    folder: "DataFolder", readers: "Readers", extract: "Callable[[Extractor, Sequence[Source], Progress], Extracted]"
) -> "Features | None":
    """With a progress bar for each input, and warnings."""
    from label_studio_quorum.features.folders import folder_features

    def shown(extractor: "Extractor", sources: "Sequence[Source]") -> "Extracted":
        with progress_bar("Computing features") as progress:
            return extract(extractor, sources, progress)

    features, problems = folder_features(folder, readers, shown)
    for row, problem in islice(problems.items(), PROBLEMS_SHOWN):
        lacks = "lacks an input" if features and features.known[row] else "has no features"
        typer.echo(f"Warning: task {folder.tasks[row]!r} {lacks}: {problem}", err=True)
    if len(problems) > PROBLEMS_SHOWN:
        typer.echo(f"Warning: {len(problems) - PROBLEMS_SHOWN:,} more tasks have no features.", err=True)
    return features
