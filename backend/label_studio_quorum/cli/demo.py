"""`quorum demo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from label_studio_quorum.cli.options import Assignments

GENERATED_TASKS = 200


def demo(
    data_dir: Annotated[
        Path | None,
        typer.Argument(help="A data folder with clips and a truth.csv. Without one, sounds are generated."),
    ] = None,
    tasks: Annotated[
        int | None,
        typer.Option(
            min=1, max=100_000, help=f"How many clips. By default, all in the folder or {GENERATED_TASKS} generated."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the clips and each annotator's answer to each.")] = 0,
    assignments: Assignments = None,
    crowd: Annotated[
        str, typer.Option(metavar="KIND=N,...", help="The simulated team.")
    ] = "careful=3,sloppy=1,random=1",
    pace: Annotated[float, typer.Option(min=0, max=60, help="Seconds that an annotator spends on a clip.")] = 0.5,
    exit_at_end: Annotated[
        bool, typer.Option("--exit", help="Stop when the team is done, even on a terminal.")
    ] = False,
) -> None:
    """Run a real Label Studio, an audio project and a simulated team, to watch or join."""
    from label_studio_quorum.demo.clips import read_clips
    from label_studio_quorum.demo.run import run_demo, scratch_folder
    from label_studio_quorum.demo.sounds import generate_clips

    with scratch_folder() as folder:
        if data_dir is None:
            clips = generate_clips(folder / "clips", tasks or GENERATED_TASKS, seed)
        else:
            clips = read_clips(data_dir, tasks, seed)
        stay = sys.stdout.isatty() and not exit_at_end
        run_demo(folder, clips, crowd=crowd, assignments=assignments or [], seed=seed, pace=pace, stay=stay)
