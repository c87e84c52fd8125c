"""`quorum replay` and `quorum features`."""

import csv
import json
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

from label_studio_quorum.cli import app
from label_studio_quorum.datasets.folder import Truth
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.report import scores
from tests.plugins.sounds import encoded, melody

TASKS = 40
LABELS = ("NA", "01")


def quorum(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


@pytest.fixture
def data(tmp_path):
    """Even tasks are `NA`, odd ones `01`. Five annotators answer each, and are right nine times in ten."""
    (folder := tmp_path / "data").mkdir()
    slips = np.random.default_rng(0).random((TASKS, 5)) < 0.1
    write(folder / "tasks.csv", "task", [[f"t{task}"] for task in range(TASKS)])
    write(folder / "truth.csv", "task,label", [[f"t{task}", LABELS[task % 2]] for task in range(TASKS)])
    votes = [[f"t{task}", f"a{person}", LABELS[(task + slip) % 2]] for (task, person), slip in np.ndenumerate(slips)]
    write(folder / "votes.csv", "task,annotator,label", votes)
    return folder


@pytest.fixture
def clips(data):
    """The same with a low or a high sound for each task. The file of t3 is damaged."""
    write(data / "tasks.csv", "task,file", [[f"t{task}", f"{task}.wav"] for task in range(TASKS)])
    for task in range(TASKS):
        (data / f"{task}.wav").write_bytes(encoded(melody(0.3, pitch=200 + 900 * (task % 2) + task)).getvalue())
    (data / "3.wav").write_bytes(b"damaged")
    return data


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_the_three_outputs_agree_with_each_other_and_with_the_recording(data, out):
    assert "Accuracy" in quorum("replay", data, "--out", out, "--seed", 3, "--set", "agreement=0.95").stdout
    labels, votes, summary = rows_of(out / "labels.csv"), rows_of(out / "votes.csv"), summary_of(out)
    assert [row["task"] for row in labels] == [f"t{task}" for task in range(TASKS)]
    bought = [(row["task"], row["annotator"], row["label"]) for row in votes]
    assert set(bought) < {tuple(row.values()) for row in rows_of(data / "votes.csv")}
    assert len(set(bought)) == len(bought) == summary["votes"] == sum(summary["votes_by_purpose"].values())
    assert Counter({row["task"]: int(row["votes"]) for row in labels}) == Counter(row["task"] for row in votes)
    assert Counter(summary["tasks_by_source"]) == Counter(row["source"] for row in labels)
    assert summary["accuracy"] == np.mean([row["label"] == LABELS[task % 2] for task, row in enumerate(labels)]) > 0.85
    assert (summary["seed"], summary["settings"]["agreement"]) == (3, 0.95)


def test_a_run_follows_from_the_seed_and_never_from_the_truth(data, out):
    def run(seed):
        quorum("replay", data, "--out", out, "--seed", seed)
        return (out / "labels.csv").read_text(), (out / "votes.csv").read_text()

    first = run(0)
    write(data / "truth.csv", "task,label", [["t0", "00"], ["t1", "zebra"]])
    assert run(0) == first
    (data / "truth.csv").unlink()
    assert run(0) == first != run(1)
    assert "accuracy" not in summary_of(out)


def test_a_simulated_team_answers_in_place_of_the_recording(data, out):
    quorum("replay", data, "--out", out, "--crowd", "careful=2, random=1", "--set", "budget=30")
    assert {row["annotator"] for row in rows_of(out / "votes.csv")} == {"careful-1", "careful-2", "random-3"}
    assert summary_of(out)["votes"] == 30


def test_scores_cover_the_tasks_with_a_truth_and_an_unvoted_label_is_never_right():
    truth = Truth(("a", "b", "unvoted"), np.array([0, 0, 0, 1, 2, -1]))
    assert scores(("b", "a"), np.array([1, 1, 0, 0, -1, 0]), truth) == pytest.approx(
        {"tasks_with_truth": 5, "accuracy": 3 / 5, "uar": (2 / 3 + 1 + 0) / 3}
    )


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"votes": "task,annotator,label"}, [], "no recorded votes.*simulate a team with --crowd careful=3"),
        ({"votes": "task,annotator,label\nt0,a,x"}, [], "votes.csv has 1;"),
        ({"truth": "task,label"}, ["--crowd", "careful=3"], "add a truth.csv"),
        ({"truth": "task,label\nt0,a"}, ["--crowd", "careful=3"], "lacks 39, such as 't1'"),
        ({}, ["--crowd", "careful"], "write it like"),
        ({}, ["--crowd", "lazy=1"], "not a kind of simulated annotator"),
        ({}, ["--crowd", "careful=99999999999"], "more than 1,000"),
        ({}, ["--set", "decoy_labels=NA"], "fewer than two real choices"),
        ({}, ["--set", "features=whisper-tiny"], "write it as none"),
    ],
)
def test_replay_refuses_with_the_remedy(data, out, files, options, message):
    for name, text in files.items():
        (data / f"{name}.csv").write_text(text)
    with pytest.raises(QuorumError, match=message):
        quorum("replay", data, "--out", out, *options)


def test_labels_that_differ_only_in_case_are_pointed_out(data, out):
    write(data / "truth.csv", "task,label", [["t0", "na"]])
    assert "'NA' and 'na' count as different labels" in quorum("replay", data, "--out", out).stderr


def test_annotators_that_differ_only_in_spelling_are_pointed_out(data, out):
    write(data / "votes.csv", "task,annotator,label", [["t0", "ann", "NA"], ["t1", "Ann.", "None"]])
    assert "'Ann.' and 'ann' count as different annotators" in quorum("replay", data, "--out", out).stderr


def test_recorded_votes_are_never_overwritten(data):
    with pytest.raises(QuorumError, match="would be overwritten"):
        quorum("replay", data, "--out", data)


def test_features_are_written_in_task_order_and_then_used_by_replay(clips, out):
    result = quorum("features", clips, "--out", clips / "features.npy")
    assert "task 't3' has no features" in result.stderr
    rows = np.load(clips / "features.npy")
    assert (rows.shape, rows.dtype) == ((TASKS, 1536), np.float32)
    assert np.flatnonzero(np.isnan(rows).any(axis=1)).tolist() == [3]
    nearest = np.linalg.norm(rows[4:, None] - rows[:2], axis=2).argmin(axis=1)
    assert nearest.tolist() == [task % 2 for task in range(4, TASKS)]

    for clip in clips.glob("*.wav"):
        clip.unlink()
    quorum("replay", clips, "--out", out)
    assert summary_of(out)["tasks_with_features"] == TASKS - 1
    quorum("replay", clips, "--out", out, "--set", "features=none")
    assert summary_of(out)["tasks_with_features"] == 0
    with pytest.raises(QuorumError, match="no file could be read"):
        quorum("features", clips, "--out", clips / "features.npy")
    np.testing.assert_array_equal(np.load(clips / "features.npy"), rows)


def test_replay_computes_features_and_an_unreadable_clip_still_gets_votes(clips, out, tmp_path, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path / "cache"))
    assert "task 't3' has no features" in quorum("replay", clips, "--out", out).stderr
    assert summary_of(out)["tasks_with_features"] == TASKS - 1
    assert int(rows_of(out / "labels.csv")[3]["votes"]) > 0


def test_replay_goes_on_without_weights(clips, out, tmp_path):
    environment = os.environ | {"QUORUM_CACHE_DIR": str(tmp_path), "QUORUM_WHISPER_WEIGHTS": str(tmp_path)}
    command = [sys.executable, "-m", "label_studio_quorum", "replay", clips, "--out", out]
    errors = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    assert "going on without the model" in errors
    assert "QUORUM_WHISPER_WEIGHTS" in errors
    assert summary_of(out)["tasks_with_features"] == 0
