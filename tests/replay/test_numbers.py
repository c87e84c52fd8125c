import json

import numpy as np
import pytest

from label_studio_quorum.datasets.folder import Truth
from label_studio_quorum.datasets.numbers import are_numbers, as_numbers
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_studio.final_labels import Verdict, result_of
from label_studio_quorum.label_studio.form import Form
from label_studio_quorum.label_studio.questions import Quantity
from label_studio_quorum.replay.crowd import Crowd
from label_studio_quorum.replay.report import scores
from tests.core.papers.stepping import slope
from tests.datasets.test_export import task
from tests.datasets.test_folder import folder_of
from tests.replay.test_commands import quorum, rows_of, summary_of, write

TASKS = 100


@pytest.fixture
def data(tmp_path):
    """Four annotators measure each task to two decimals, about 0.5 off."""
    (folder := tmp_path / "data").mkdir()
    truth, features = slope(TASKS, 30)
    votes = (truth[:, None] + np.random.default_rng(1).normal(0, 0.5, (TASKS, 4))).round(2)
    write(folder / "tasks.csv", "task", [[task] for task in range(TASKS)])
    write(folder / "truth.csv", "task,label", enumerate(truth))
    write(folder / "votes.csv", "task,annotator,label", [[*pair, vote] for pair, vote in np.ndenumerate(votes)])
    np.save(folder / "features.npy", features.values)
    return folder


def voted(tmp_path, *labels):
    rows = "".join(f"1;a{person};{label}\n" for person, label in enumerate(labels))
    return as_numbers(folder_of(tmp_path, votes=f"task;annotator;label\n{rows}", truth="task,label\n")).votes


@pytest.mark.parametrize("labels", [(-1, 0, 1), (1, 1.5, 2), ("0,5", 1, 2), range(0, 105, 5)])
def test_measurements_are_numbers(labels):
    assert are_numbers(list(map(str, labels)))


@pytest.mark.parametrize(
    "labels",
    [(-1, 1), (-1, 1, 1.0), range(5), range(50), range(0, 100, 5), (1.0, 2.0, 3.0), ("01", -2, 3), (0.5, 1, 2, "nan")],
)
def test_class_ids_are_choices(labels):
    assert not are_numbers(list(map(str, labels)))


def test_each_number_has_one_spelling_and_they_ascend(tmp_path):
    votes = voted(tmp_path, "10", "10.0", "9", "-0", "\u22122.50", "1e2")
    assert (votes.labels, votes.label.tolist()) == (("-2.5", "0", "9", "10", "100"), [3, 3, 2, 1, 0, 4])
    assert voted(tmp_path, "1,5", "2", "1,250").labels == ("1.25", "1.5", "2")


@pytest.mark.parametrize(
    ("labels", "fault"),
    [(("1,250", "3"), "thousands"), (("1,5", "1.250"), "thousands"), (("n/a", "3"), "not a number")],
)
def test_an_unclear_number_is_named(tmp_path, labels, fault):
    with pytest.raises(QuorumError, match=f"task '1' is '{labels[0]}', .*{fault}"):
        voted(tmp_path, *labels)


def test_errors_are_measured_from_the_exact_truth():
    truth = Truth(("1.5", "14"), np.array([0, 1, 1, -1]), numeric=True)
    found = scores(("0", "10", "20"), np.array([0, 2, -1, 0]), truth)
    assert found == pytest.approx({"tasks_with_truth": 3, "mae": 11.5 / 3, "rmse": (54.25 / 3) ** 0.5})


def test_many_numbers_are_thinned_and_votes_stay_as_given(data, tmp_path):
    printed = quorum("replay", data, "--out", tmp_path, "--set", "method=al").output
    assert "as numbers" in printed
    assert "MAE 0." in printed
    summary, recorded = summary_of(tmp_path), rows_of(data / "votes.csv")
    assert summary["mae"] < summary["rmse"] < 0.5
    assert "accuracy" not in summary
    assert len({row["label"] for row in recorded}) > 250
    assert sum(column.startswith("p_") for column in rows_of(tmp_path / "labels.csv")[0]) == 250
    given = {(row["task"], row["annotator"]): float(row["label"]) for row in recorded}
    assert all(float(row["label"]) == given[row["task"], row["annotator"]] for row in rows_of(tmp_path / "votes.csv"))


def test_the_votes_decide_and_an_option_overrides(data, tmp_path):
    write(data / "votes.csv", "task,annotator,label", [[task, "a", 1 + task % 5] for task in range(TASKS)])
    write(data / "truth.csv", "task,label", [[task, 1.25 + task % 5] for task in range(TASKS)])
    assert "--answers numbers" in quorum("replay", data, "--out", tmp_path, "--set", "budget=5").output
    assert summary_of(tmp_path)["answers"] == "choices"
    quorum("replay", data, "--out", tmp_path, "--answers", "numbers", "--set", "method=al")
    assert summary_of(tmp_path)["mae"] == 0.25


@pytest.mark.parametrize("options", [(), ("--crowd", "careful=3")])
def test_a_comparison_reports_errors(data, tmp_path, options):
    quorum("replay", data, "--out", tmp_path, "--compare", "al", "--seeds", 1, *options)
    [row] = rows_of(tmp_path / "comparison.csv")
    assert list(row)[-3:] == ["mae", "rmse", "test_mae"]
    assert float(row["mae"]) < 1.5
    assert float(row["test_mae"]) < 3
    assert {point["measure"] for point in rows_of(tmp_path / "curves.csv")} == {"mae", "test_mae"}


@pytest.mark.parametrize("type", ["rating", "number"])
def test_an_export_says_that_it_holds_numbers(tmp_path, type):
    question = Quantity("stars", "audio", tuple("12345"), type)
    people = [
        {"completed_by": person, "result": [question.item(label)]} for person, label in enumerate(("1", "2.0", "5"))
    ]
    final = {"completed_by": 9, "result": result_of({"stars": Verdict("4", "agreed", 0.9, 3)}, Form((question,)))}
    (path := tmp_path / "export.json").write_text(json.dumps([task(1, *people, final)]))
    quorum("replay", path, "--out", tmp_path, "--set", "method=al")
    summary = summary_of(tmp_path)
    assert (summary["answers"], summary["recorded_votes"], summary["mae_from_median"]) == ("numbers", 3, 0)
    assert rows_of(tmp_path / "labels.csv")[0]["label"] == "2"


def test_honest_errors_fall_near_the_true_number():
    truth = slope(400, 101)[0]
    crowd = Crowd(["careful", "random"], truth, 101, 0, values=np.arange(101.0))
    careful, random = (np.abs([crowd.answer(person, task) for task in range(400)] - truth) for person in (0, 1))
    assert 1 < careful.mean() < 8 < 25 < random.mean()
