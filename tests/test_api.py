import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from label_studio_quorum import QuorumError, api, consensus

pytestmark = pytest.mark.filterwarnings("ignore:Taking the labels as choices")

COLUMNS = ["task", "annotator", "label"]
FEW = [("t1", "a", "x"), ("t1", "b", "x"), ("t2", "a", "y")]


def simulated(tasks=150, skills=(0.9, 0.8, 0, 0, 0.85)):
    """Rows of whole numbers, and the truth. An annotator knows the answer at their skill, and otherwise guesses."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=tasks)
    rows = [
        (task, annotator, int(truth[task] if rng.random() < skill else rng.integers(3)))
        for task in range(tasks)
        for annotator, skill in enumerate(skills)
    ]
    return rows, truth


def test_the_manuals_example():
    [example] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/python.md").read_text(), re.S)
    exec(example, {})


def test_nothing_heavy_is_imported_before_it_is_needed():
    script = """
import sys, label_studio_quorum.cli
assert "numpy" not in sys.modules
sys.modules["pandas"] = None
from label_studio_quorum import consensus
assert consensus([(1, "a", "x"), (2, "a", "y")]).tasks["label"] == ["x", "y"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_finds_the_guessers_and_beats_the_majority():
    rows, truth = simulated()
    result = consensus(rows)
    majority = np.array([np.bincount(labels).argmax() for labels in np.array(rows)[:, 2].reshape(-1, 5)])
    assert np.mean(result.tasks["label"] == truth) > np.mean(majority == truth)
    assert set(np.argsort(result.annotators["trust"])[:2]) == {2, 3}
    assert result.annotators["votes"] == [150] * 5
    assert np.allclose(result.distribution.sum(axis=1), 1)
    assert set(result.tasks["source"]) == {"agreed", "unresolved"}
    assert consensus(rows, agreement=0.999).tasks["source"].count("agreed") < result.tasks["source"].count("agreed")


def test_every_form_and_order_of_a_table_gives_the_same(tmp_path):
    rows = [(f"{task:03}", f"p{annotator}", ["NA", "é", "01"][label]) for task, annotator, label in simulated(30)[0]]
    frame, wanted = pd.DataFrame(rows, columns=COLUMNS), consensus(rows)
    frame.to_csv(tmp_path / "votes.csv", sep=";")
    forms = [
        frame.sample(frac=1, random_state=0),
        frame.astype("category"),
        frame.to_dict("records"),
        frame.to_dict("list"),
        frame.itertuples(),
        frame.to_numpy(),
        iter(rows),
        tmp_path / "votes.csv",
        str(tmp_path / "votes.csv"),
        # The later of someone's two answers stands.
        [("000", "p0", "changed later"), *rows],
    ]
    for result in [*map(consensus, forms), consensus(frame.set_axis([7, "who", "Y"], axis=1), columns=(7, "who", "Y"))]:
        assert (result.tasks, result.annotators, result.labels) == (wanted.tasks, wanted.annotators, ["01", "NA", "é"])


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_votes_and_the_names_of_labels_and_annotators_change_nothing(seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(simulated(60)[0])[:200]
    people, labels = rng.permutation(5) * 10**12 - 7, rng.permutation(3)
    task, annotator, label = rng.permutation(rows).T
    renamed = pd.DataFrame(
        {"task": task, "annotator": people[annotator], "label": np.array(list("xyz"))[labels][label]}
    )
    one, other = consensus(rows, numeric=False, seed=seed), consensus(renamed, seed=seed)
    assert other.distribution[:, labels] == pytest.approx(one.distribution)
    assert other.tasks["label"] == ["xyz"[labels[label]] for label in one.tasks["label"]]
    assert other.annotators["trust"] == pytest.approx(np.array(one.annotators["trust"])[np.argsort(people)])


def test_values_keep_their_types():
    day = pd.Timestamp("2020-01-02")
    frame = pd.DataFrame({"task": [2**60 + 1, 7], "annotator": [day, day], "label": [True, False]})
    result = consensus(frame)
    assert repr([result.tasks["task"], result.tasks["label"]]) == repr([[7, 2**60 + 1], [False, True]])
    assert result.annotators["annotator"] == [day]
    assert result.annotators["agreement"] == [None]
    mixed = consensus([(1, "a", 1), ("1", "a", "1"), (("x", 2), 0, 0)]).tasks
    assert dict(zip(mixed["task"], mixed["label"], strict=True)) == {1: 1, "1": "1", ("x", 2): 0}


def test_experts_and_a_label_that_nobody_chose():
    result = consensus([*FEW, ("t1", "boss", "y")], experts="boss", labels=["z", "y", "x"])
    assert (result.tasks["label"][0], result.tasks["source"][0]) == ("y", "expert")
    assert result.labels == ["z", "y", "x"]
    assert result.distribution[0].tolist() == [0, 1, 0]


def test_numbers_are_averaged_and_class_ids_are_not():
    rows = [(task, name, task + shift) for task in range(1, 9) for name, shift in zip("abc", (-1, 0, 1), strict=True)]
    rated = consensus(rows, numeric=True)
    assert repr(rated.tasks["label"]) == repr(list(range(1, 9)))
    assert consensus(rows).tasks["confidence"] != rated.tasks["confidence"]
    halves = [(task, name, Decimal(label) / 2) for task, name, label in rows]
    assert consensus(halves).tasks["label"][2] == Decimal("1.5")
    assert (
        consensus([(task, name, str(label).replace(".", ",")) for task, name, label in halves]).tasks["label"][2] == 1.5
    )


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        ((1, 2, 3), "if they are ratings or amounts, pass numeric=True"),
        (("1.5", "2", "n/a"), "since 'n/a' is not a number"),
        (("dog", "Dog", "cat"), "'Dog' and 'dog' count as different labels"),
    ],
)
def test_a_doubtful_reading_is_not_silent(labels, warning):
    with pytest.warns(UserWarning, match=warning) as caught:
        consensus([(task, "a", label) for task, label in enumerate(labels)])
    assert caught[0].filename == __file__


def test_features_label_the_tasks_that_have_no_vote():
    rows, truth = simulated(120, skills=(1, 0.9))
    vectors = np.eye(3)[truth] + np.random.default_rng(1).normal(0, 0.1, (120, 3))
    vectors[0] = np.nan
    by_row = consensus(rows[:160], features=vectors).tasks
    assert by_row["source"][80:] == ["guess"] * 40
    assert by_row["label"][80:] == truth[80:].tolist()
    assert consensus(rows[:160], features=pd.DataFrame(vectors).iloc[::-1]).tasks == by_row
    assert consensus(rows[:160], features=dict(enumerate(vectors))).tasks == by_row


@pytest.mark.parametrize(
    ("votes", "options", "message"),
    [
        *[([*FEW, ("t2", "b", gap)], {}, "row 3 .* the label is missing") for gap in (None, np.nan, pd.NA, " ")],
        (pd.DataFrame([*FEW, (None, "b", "x")], columns=COLUMNS), {}, "row 3 .* the task is missing"),
        (pd.DataFrame([*FEW, ("t2", "b", None)], columns=COLUMNS, dtype="category"), {}, "row 3 .* label is missing"),
        (pd.DataFrame([(1, 1, 1), (2, None, 2)], columns=COLUMNS, dtype="Int64"), {}, "row 1 .* annotator is missing"),
        ([{"task": 1, "annotator": "a", "label": "x"}, {"task": 2, "label": "y"}], {}, "the annotator is missing"),
        (pd.DataFrame(FEW, columns=["task", "worker", "label"]), {}, "column 'annotator', and has 'task', 'worker'"),
        (pd.DataFrame([(1, 2, 3, 4)], columns=[*COLUMNS, "label"]), {}, "needs one column 'label'"),
        ({"task": [1, 2], "annotator": ["a"], "label": [1, 2]}, {}, "differ in length"),
        (FEW, {"columns": ("task", "label")}, "three different names"),
        ([("t1", "x")], {}, "tuples of a task"),
        (["abc"], {}, "tuples of a task"),
        ([], {}, "no votes"),
        (None, {}, "votes is None"),
        ("no-such-votes.csv", {}, "cannot read"),
        ([("t1", "a", ["x", "y"])], {}, "one label"),
        (FEW[:2], {}, "there are 1; check the label column"),
        (FEW, {"labels": ["x", "z"]}, "'y', which is not in labels"),
        (FEW, {"numeric": True}, "task 't1' is 'x', which is not a number; .* numeric=False"),
        ([(1, "a", 1), (2, "a", np.inf)], {"numeric": True}, "fits no scale"),
        (FEW, {"agreement": 90}, "agreement is 90; write it as a share"),
        (FEW, {"experts": ["nobody"]}, "'nobody' has no vote"),
        (FEW, {"features": np.ones((2, 3))}, "none of the tasks, which are named like 't1'"),
        (FEW, {"features": {"t1": [1], "t2": [1, 2]}}, "all of one length"),
        (FEW, {"features": pd.DataFrame([[1], [2]], index=["t1", "t1"])}, "two rows for one task"),
    ],
)
def test_bad_input_is_refused_with_the_fix(votes, options, message):
    with pytest.raises(QuorumError, match=message):
        consensus(votes, **options)


def test_a_files_gap_is_named_by_line_and_a_huge_table_is_refused(tmp_path, monkeypatch):
    (tmp_path / "votes.csv").write_text("Clip,Who,Answer\nt1,a,x\nt2,,y\n")
    with pytest.raises(QuorumError, match="line 3: the annotator is empty"):
        consensus(tmp_path / "votes.csv", columns=("Clip", "Who", "Answer"))
    monkeypatch.setattr(api, "MAX_CELLS", 5)
    with pytest.raises(QuorumError, match="too many for 2 labels"):
        consensus(FEW)


@pytest.mark.parametrize(("name", "value"), [("seed", -1), ("seed", None), ("experts", None)])
def test_a_bad_option_is_refused_by_name(name, value):
    with pytest.raises(QuorumError, match=f"{name} is {value}"):
        consensus([(1, "a", "x"), (2, "a", "y")], **{name: value})
