import json
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from label_studio_quorum.datasets.folder import Truth
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.curves import mean_curve
from label_studio_quorum.replay.trial import Curve, held_out_tasks, run_trial
from label_studio_quorum.settings import Settings
from tests.core.projects import clusters, names
from tests.datasets.test_export import answer, task
from tests.replay.test_commands import quorum, rows_of, summary_of, write

TASKS = 80
TRUTH, FEATURES = clusters(TASKS, 2)


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    write(folder / "tasks.csv", "task,group", [[task, task % 8] for task in range(TASKS)])
    write(folder / "truth.csv", "task,label", enumerate(TRUTH))
    np.save(folder / "features.npy", FEATURES.values)
    return folder


@pytest.fixture
def finished(tmp_path):
    """An export with five votes on each task."""
    crowd = Crowd(["careful"] * 5, TRUTH, 2, 0)
    tasks = [task(id, *(answer(who, names(2)[crowd.answer(who, id)]) for who in range(5))) for id in range(TASKS)]
    (path := tmp_path / "export.json").write_text(json.dumps(tasks))
    return path


def test_whole_groups_are_held_out():
    groups = [str(task % 8) for task in range(80)]
    held_out = held_out_tasks(groups, 0.25, 0)
    assert list(Counter(np.array(groups)[held_out]).values()) == [10, 10]
    assert not np.array_equal(held_out, held_out_tasks(groups, 0.25, 1))
    assert held_out_tasks([""] * 80, 0.25, 0).sum() == 20
    assert not held_out_tasks(["one"] * 5, 0, 0).any()
    with pytest.raises(QuorumError, match="one group"):
        held_out_tasks(["one"] * 5, 0.25, 0)


@pytest.mark.parametrize("method", ["quorum", "ssal"])
def test_held_out_tasks_are_scored_and_never_asked(method):
    held_out, crowd = np.arange(TASKS) < 30, Crowd(["careful"] * 3, TRUTH, 2, 0)
    crowd.answer = lambda person, task, *_: pytest.fail("asked") if held_out[task] else TRUTH[task]
    # The truth of the held-out tasks is turned round, which only their score may notice.
    truth = Truth(names(2), np.where(held_out, 1 - TRUTH, TRUTH))
    trial = run_trial(names(2), FEATURES, crowd, Settings(method=method), 0, truth, held_out)
    assert (trial.tasks, trial.closed, trial.labels.score[-1]) == (50, 50, 1)
    assert trial.model.score[-1] < 0.1


def test_the_mean_of_runs_that_start_and_end_apart():
    mean = mean_curve([Curve.of({0: 0.0, 10: 1.0}), Curve.of({5: 0.1, 25: 0.5, 30: 0.9}), Curve.of({})])
    assert mean.votes.tolist() == [5, 10, 20]
    assert mean.mean == pytest.approx([0.3, 0.6, 0.7])


def test_methods_are_compared_on_the_same_seeds(data, tmp_path):
    odd = r"al agreement_level=1 budget=40 decoy_labels='$\x [bold]'"
    entries = ["--compare", "passive", "--compare", odd, "--set", "agreement_level=3"]
    printed = quorum(
        "replay", data, "--out", tmp_path, "--crowd", "careful=4", "--seeds", 2, "--seed", 7, *entries
    ).stdout
    assert "[bold]" in printed
    assert [(row["method"], row["seed"], row["votes"]) for row in rows_of(tmp_path / "comparison.csv")] == [
        ("passive", "7", "180"),
        ("passive", "8", "180"),
        (odd, "7", "40"),
        (odd, "8", "40"),
    ]
    tested = [
        row for row in rows_of(tmp_path / "curves.csv") if (row["method"], row["measure"]) == ("passive", "test_uar")
    ]
    assert [float(row["votes"]) for row in tested] == [60, 120, 180]
    assert float(tested[-1]["mean"]) > 0.8
    assert ElementTree.parse(tmp_path / "curves.svg").getroot().tag.endswith("svg")


def test_an_export_shows_what_would_have_been_saved(finished, tmp_path):
    assert "of the 400 recorded votes" in quorum("replay", finished, "--out", tmp_path, "--set", "method=dal").stdout
    summary = summary_of(tmp_path)
    assert summary["saved"] == 1 - summary["votes"] / 400 > 0.4
    assert summary["same_as_majority"] > 0.9


def test_with_no_truth_or_features_the_recorded_majority_is_the_reference(finished, tmp_path):
    assert (
        "majority of all" in quorum("replay", finished, "--out", tmp_path, "--compare", "passive", "--seeds", 1).stdout
    )
    [row] = rows_of(tmp_path / "comparison.csv")
    assert (row["votes"], row["accuracy"], row["test_uar"]) == ("400", "1.0", "")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--compare", ""], "write it like"),
        (["--compare", "best"], "passive, self_training"),
        (["--compare", "dal 2"], "has no value"),
        (["--question", "sound"], "for a Label Studio export"),
    ],
)
def test_a_refusal_comes_before_any_work(data, tmp_path, options, reason):
    with pytest.raises(QuorumError, match=reason):
        quorum("replay", data, "--out", tmp_path / "out", "--crowd", "careful=1", *options)
    assert not (tmp_path / "out").exists()
