"""The demo from start to finish."""

import signal
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from label_studio_quorum.cli.options import progress_bar
from label_studio_quorum.datasets.folder import DataFolder, Truth
from label_studio_quorum.demo.backend import Backend
from label_studio_quorum.demo.clips import Clips
from label_studio_quorum.demo.outcome import describe
from label_studio_quorum.demo.project import create_project
from label_studio_quorum.demo.studio import VERSION, install, running_studio
from label_studio_quorum.demo.team import Team, enrol
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.voters import choose_voters
from label_studio_quorum.settings import Settings
from label_studio_quorum.typed_settings import parse_assignments

MAX_TEAM = 20  # Label Studio's SQLite has one writer at a time.


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed at the end, also when the demo is terminated or its terminal is closed."""
    # A shell starts a background job with SIGINT ignored, and Python then leaves it so.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="quorum-demo-") as folder:
        yield Path(folder)


def run_demo(
    folder: Path, clips: Clips, *, crowd: str, assignments: Sequence[str], seed: int, pace: float, stay: bool
) -> None:
    """Quorum is a process of its own and learns of the clips from Label Studio alone, so it cannot see their truth."""
    clips, simulated = _simulate(clips, crowd, parse_assignments(assignments), seed)
    notes = Console(stderr=True)
    notes.print(f"Starting Label Studio {VERSION}. The first run takes a few minutes to install it.")
    with notes.status("Installing"):
        install()
    with running_studio(folder / "label-studio") as studio, Backend(studio, folder / "quorum") as quorum:
        print(f"Log in at {studio.url} as {studio.email} with the password {studio.password}", flush=True)
        with progress_bar("Uploading clips") as progress:
            project = create_project(studio.admin, "Quorum demo", clips, progress)
        quorum.connect(project.id, assignments)
        dashboard = f"{quorum.url}/dashboard/projects/{project.id}/"
        print(f"Quorum's dashboard is at {dashboard} with the same password", flush=True)
        team = Team(project, simulated, [enrol(studio, name) for name in simulated.names], pace)
        _wait_for_features(quorum, project.id)
        _label(quorum, team)
        print(describe(team, quorum.status(project.id), seed), flush=True)
        if stay:
            print(f"\nThe project is at {studio.url}/projects/{project.id}/ and its dashboard at {dashboard}")
            print("Ctrl-C stops the demo and removes it.")
            with suppress(KeyboardInterrupt):
                signal.pause()


def _simulate(clips: Clips, crowd: str, settings: Settings, seed: int) -> tuple[Clips, Crowd]:
    """The team that replay would simulate, and the clips with any decoys among their labels."""
    if settings.dry_run:
        raise QuorumError("a dry run writes no labels, so the demo would have nothing to show; leave dry_run out")
    names = tuple(file.name for file in clips.files)
    folder = DataFolder(Path(), names, (), truth=Truth(clips.labels, clips.truth))
    labels, simulated = choose_voters(folder, crowd, settings, seed)
    assert isinstance(simulated, Crowd)
    if len(simulated.kinds) > MAX_TEAM:
        raise QuorumError(f"the demo takes up to {MAX_TEAM} annotators; ask for fewer, or use quorum replay")
    return replace(clips, labels=labels), simulated


def _wait_for_features(quorum: Backend, project: int) -> None:
    """Features are ready long before people get far. A simulated team would outrun them."""
    with progress_bar("Computing features") as progress:
        while True:
            quorum.server.require_running()
            status = quorum.status(project)
            if features := status.get("features"):
                progress(features["done"] + features["failed"], features["total"])
            if status["caught_up"] or status["faults"]:
                return
            time.sleep(1)


def _label(quorum: Backend, team: Team) -> None:
    project, total, over = team.project, len(team.project.clips.files), threading.Event()

    def watch() -> None:
        while not over.wait(1):
            progress(max(0, total - project.open_tasks()), total)

    with progress_bar("Closing tasks") as progress, ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            team.work(lambda since: quorum.caught_up(project.id, since))
        finally:
            over.set()
        progress(total - quorum.status(project.id)["open"], total)
