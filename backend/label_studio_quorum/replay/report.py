"""What a replay leaves behind: labels.csv, votes.csv, summary.json and report.html."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_quorum.core.arrays import IntArray, find
from label_studio_quorum.core.papers.voting import majority, median, support
from label_studio_quorum.core.scale import text_of
from label_studio_quorum.core.snapshot import NO_LABEL, Purpose, Source
from label_studio_quorum.core.votes import pair_keys
from label_studio_quorum.datasets.folder import DataFolder, RecordedVotes, Truth
from label_studio_quorum.datasets.numbers import numeric_truth, values_of
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.files import replacing
from label_studio_quorum.insight.display.report import report_html
from label_studio_quorum.insight.findings import examine
from label_studio_quorum.insight.history import Recorder
from label_studio_quorum.insight.moment import Moment, tally
from label_studio_quorum.label_table import Labelled, write_csv, write_label_table
from label_studio_quorum.replay.loop import Run
from label_studio_quorum.settings import Settings

QUESTION = "label"


def make_out_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise QuorumError(f"cannot make the folder {out} ({error.strerror}); choose another --out") from None
    if (out / "tasks.csv").exists():
        raise QuorumError(f"{out} is a data folder, whose votes.csv would be overwritten; choose another --out")


def summarise(folder: DataFolder, run: Run, settings: Settings, crowd: str | None) -> dict[str, Any]:
    features = run.snapshot.features
    return {
        "tasks": len(folder.tasks),
        "answers": "numbers" if run.snapshot.numeric else "choices",
        "votes": len(run.votes),
        "votes_per_task": len(run.votes) / len(folder.tasks),
        "tasks_by_source": tally(run.plan.source, Source),
        "votes_by_purpose": tally(run.votes.purpose, Purpose),
        "tasks_with_features": int(features.known.sum()) if features else 0,
        **(scores(run.snapshot.labels, run.plan.label, folder.truth) if folder.truth else {}),
        **(_beside_the_recording(folder.votes, run) if folder.votes and not crowd else {}),
        "crowd": crowd,
        "seed": run.snapshot.seed,
        "settings": settings.model_dump(),
    }


def scores(labels: tuple[str, ...], label: IntArray, truth: Truth) -> dict[str, float]:
    """Accuracy and unweighted average recall over the tasks that have a truth. A task with no label is wrong.

    For numbers, the mean absolute and root mean square errors. A task with no label gets the middle one.
    """
    scored = truth.label != NO_LABEL
    wanted, given = truth.label[scored], label[scored]
    if truth.numeric:
        values = values_of(labels)
        error = np.where(given == NO_LABEL, np.median(values), values[given]) - values_of(truth.labels)[wanted]
        mae, rmse = float(np.abs(error).mean()), float(np.sqrt(np.mean(error**2)))
        return {"tasks_with_truth": len(wanted), "mae": mae, "rmse": rmse}
    numbers = np.array([labels.index(name) if name in labels else NO_LABEL for name in truth.labels])
    right = (given == numbers[wanted]) & (given != NO_LABEL)
    counts = np.bincount(wanted)
    recall = np.bincount(wanted, right)[counts > 0] / counts[counts > 0]
    return {"tasks_with_truth": len(wanted), "accuracy": float(right.mean()), "uar": float(recall.mean())}


def recorded_outcome(votes: RecordedVotes, tasks: int) -> Truth:
    """What the project came to with all of its votes: their median, or their majority. A tie has no label."""
    if votes.number is not None:
        known = np.unique(votes.task)
        return numeric_truth(known, median(votes.task, votes.number, np.ones(len(votes.task)), tasks)[known], tasks)
    counts = support(votes.task, votes.label, np.ones(len(votes.task)), tasks, len(votes.labels))
    label, tied = majority(votes.task, votes.label, counts)
    return Truth(votes.labels, np.where(tied, NO_LABEL, label))


def describe(summary: dict[str, Any]) -> str:
    sources = ", ".join(f"{count:,} {source}" for source, count in summary["tasks_by_source"].items() if count)
    lines = [
        f"{summary['votes']:,} votes for {summary['tasks']:,} tasks, {summary['votes_per_task']:.2f} a task: {sources}."
    ]
    if "accuracy" in summary:
        lines.append("Accuracy {accuracy:.3f}, UAR {uar:.3f} on {tasks_with_truth:,} tasks.".format_map(summary))
    if "mae" in summary:
        lines.append("MAE {mae:.4g}, RMSE {rmse:.4g} on {tasks_with_truth:,} tasks.".format_map(summary))
    if "recorded_votes" in summary:
        lines.append("That saves {saved:.0%} of the {recorded_votes:,} recorded votes.".format_map(summary))
    if "same_as_majority" in summary:
        lines.append("Where those have a majority, {same_as_majority:.1%} of labels match it.".format_map(summary))
    if "mae_from_median" in summary:
        lines.append("The labels are {mae_from_median:.4g} from the median of those, on average.".format_map(summary))
    return "\n".join(lines)


def write_report(out: Path, folder: DataFolder, run: Run, summary: dict[str, Any]) -> None:
    labels, votes = run.snapshot.labels, run.votes
    plan, counts = run.plan, np.bincount(votes.task, minlength=len(folder.tasks))
    final = [None if label == NO_LABEL else labels[label] for label in plan.label]
    labelled = Labelled(QUESTION, labels, final, plan.source, plan.confidence, counts, plan.distribution)
    write_label_table(out / "labels.csv", [labelled], folder.tasks, folder.data)
    given = [labels[label] for label in votes.label]
    if (recorded := folder.votes) and recorded.number is not None and not summary["crowd"]:
        at = find(pair_keys(recorded.task, recorded.annotator), pair_keys(votes.task, votes.annotator))
        given = list(map(text_of, recorded.number[at]))
    bought = (
        (folder.tasks[task], run.annotators[annotator], label, Purpose(purpose).name.lower())
        for task, annotator, label, purpose in zip(votes.task, votes.annotator, given, votes.purpose, strict=True)
    )
    write_csv(out / "votes.csv", ("task", "annotator", "label", "purpose"), bought)
    with replacing(out / "summary.json") as file:
        file.write(f"{json.dumps(summary, indent=2)}\n".encode())


def moment_of(run: Run, settings: Settings) -> Moment:
    return Moment(run.snapshot, run.model, run.state, run.plan, settings)


def write_html(
    out: Path, folder: DataFolder, run: Run, settings: Settings, recorder: Recorder, summary: dict[str, Any]
) -> None:
    """`recorder` has watched the run. A replay has no clock, so the file holds no time."""
    moment = moment_of(run, settings)
    findings, table = examine(moment, run.annotators, recorder.until(moment, 0), 0)
    if "recorded_votes" in summary:
        # What the project really spent is a fairer yardstick than an overlap that it never had.
        whole = {"closed": summary["tasks"], "votes": summary["votes"]}
        savings = replace(findings.savings, **whole, votes_at_fixed_overlap=summary["recorded_votes"])
        findings = replace(findings, savings=savings)
    html = report_html(
        moment,
        findings,
        table,
        title=folder.path.resolve().name,
        tasks=folder.tasks,
        summary=describe(summary).splitlines(),
        crowd=summary["crowd"],
    )
    with replacing(out / "report.html") as file:
        file.write(html.encode(errors="replace"))


def _beside_the_recording(votes: RecordedVotes, run: Run) -> dict[str, float]:
    found = {"recorded_votes": len(votes.task), "saved": 1 - len(run.votes) / len(votes.task)}
    reference = recorded_outcome(votes, len(run.plan.label))
    if reference.numeric:
        found["mae_from_median"] = scores(run.snapshot.labels, run.plan.label, reference)["mae"]
    elif np.any(reference.label != NO_LABEL):
        found["same_as_majority"] = scores(run.snapshot.labels, run.plan.label, reference)["accuracy"]
    return found
