"""Several methods over several seeds: comparison.csv, curves.csv and curves.svg."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from label_studio_quorum.core.snapshot import NO_LABEL, Features
from label_studio_quorum.datasets.folder import DataFolder, Truth
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_table import write_csv
from label_studio_quorum.replay import curves
from label_studio_quorum.replay.report import recorded_outcome
from label_studio_quorum.replay.trial import Trial, held_out_tasks, run_trial
from label_studio_quorum.replay.voters import choose_voters
from label_studio_quorum.settings import Settings
from label_studio_quorum.typed_settings import parse_assignments

Trials = Mapping[str, Sequence[Trial]]
"""For each entry, its run on each seed."""

_SCORE = ".3f"
_SHOWN = {
    "votes": ("Votes", ",.0f"),
    "votes_per_task": ("A task", ".2f"),
    "closed": ("Closed", ".0%"),
    "accuracy": ("Accuracy", _SCORE),
    "test_uar": ("Test UAR", _SCORE),
    "mae": ("MAE", _SCORE),
    "rmse": ("RMSE", _SCORE),
    "test_mae": ("Test MAE", _SCORE),
}


def parse_entries(entries: Iterable[str], shared: Sequence[str]) -> dict[str, Settings]:
    """An entry is a method, then any settings of its own: `tdal agreement_level=1.5`."""
    parsed = {}
    for entry in entries:
        try:
            method, *own = shlex.split(entry)
        except ValueError:
            raise QuorumError(f"--compare has {entry[:60]!r}; write it like 'tdal agreement_level=1.5'") from None
        parsed[entry] = parse_assignments([*shared, f"method={method}", *own])
    return parsed


def reference(folder: DataFolder) -> Truth:
    """What runs are scored against: the truth, or else the majority or median of all recorded votes."""
    truth = folder.truth or (recorded_outcome(folder.votes, len(folder.tasks)) if folder.votes else None)
    if truth is None or np.all(truth.label == NO_LABEL):
        raise QuorumError(f"{folder.path} has no truth and no majority to score against; add a truth.csv")
    return truth


def compare(
    folder: DataFolder,
    entries: Mapping[str, tuple[Settings, Features | None]],
    crowd: str | None,
    seeds: range,
    test_share: float,
    progress: Callable[[int, int], object],
) -> Trials:
    """On one seed, every entry has the same split and the same answers."""
    truth, trials = reference(folder), dict[str, list[Trial]]({name: [] for name in entries})
    # With no model there is nothing to test, and every task may as well be labelled.
    share = test_share if any(features for _, features in entries.values()) else 0.0
    for seed in seeds:
        held_out = held_out_tasks(folder.groups, share, seed)
        for name, (settings, features) in entries.items():
            progress(sum(map(len, trials.values())), len(seeds) * len(entries))
            labels, voters = choose_voters(folder, crowd, settings, seed)
            trials[name].append(run_trial(labels, features, voters, settings, seed, truth, held_out))
    progress(len(seeds) * len(entries), len(seeds) * len(entries))
    return trials


def write_comparison(out: Path, trials: Trials, seeds: range) -> None:
    columns = _columns(trials)
    numeric = "mae" in columns
    measure, test_measure = ("mae", "test_mae") if numeric else ("accuracy", "test_uar")
    write_csv(
        out / "comparison.csv",
        ("method", "seed", *columns),
        (
            (name, seed, *_measures(run).values())
            for name, runs in trials.items()
            for seed, run in zip(seeds, runs, strict=True)
        ),
    )
    of_labels = {name: curves.mean_curve([run.labels for run in runs]) for name, runs in trials.items()}
    of_model = {name: curves.mean_curve([run.model for run in runs]) for name, runs in trials.items()}
    write_csv(
        out / "curves.csv",
        ("method", "measure", "votes", "mean", "deviation"),
        (
            (name, column, *point)
            for column, means in ((measure, of_labels), (test_measure, of_model))
            for name, curve in means.items()
            for point in np.column_stack([curve.votes, curve.mean, curve.deviation]).round(4).tolist()
        ),
    )
    tested = any(len(curve.votes) for curve in of_model.values())
    figure, axes = curves.panels(1 + tested)
    curves.draw(axes[0], "The project's labels", _SHOWN[measure][0], of_labels, numeric)
    if tested:
        curves.draw(axes[1], "The model, on held-out tasks", "MAE" if numeric else "UAR", of_model, numeric)
    curves.save(figure, out / "curves.svg")


def table(trials: Trials) -> Table:
    """The mean of each measure over the seeds and, for a score, its standard deviation."""
    columns = _columns(trials)
    shown = Table("Method", *(_SHOWN[column][0] for column in columns), box=None)
    for name, runs in trials.items():
        cells = []
        for column in columns:
            style = _SHOWN[column][1]
            values = np.array([value for run in runs if (value := _measures(run)[column]) is not None])
            spread = f" ± {values.std():.3f}" if style == _SCORE and len(values) > 1 else ""
            cells.append(f"{values.mean():{style}}{spread}" if len(values) else "")
        shown.add_row(Text(name), *cells)
    return shown


def _columns(trials: Trials) -> list[str]:
    return list(_measures(next(iter(trials.values()))[0]))


def _measures(run: Trial) -> dict[str, float | None]:
    cost = {"votes": run.votes, "votes_per_task": run.votes / run.tasks, "closed": run.closed / run.tasks}
    last, tested = float(run.labels.score[-1]), float(run.model.score[-1]) if len(run.model.score) else None
    if run.rmse is None:
        return {**cost, "accuracy": last, "test_uar": tested}
    return {**cost, "mae": last, "rmse": run.rmse, "test_mae": tested}
