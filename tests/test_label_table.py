import csv

import numpy as np
import pytest

from label_studio_quorum.core.snapshot import Source
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.label_table import Labelled, write_csv, write_label_table


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_columns_and_cells(tmp_path):
    mood = Labelled(
        question="mood",
        names=["-1", "é"],
        label=["-1", None],
        source=np.array([Source.AGREED, Source.GUESS]),
        confidence=np.array([0.9, 0.5]),
        votes=np.array([2, 0]),
        distribution=np.array([[0.9, 0.1], [0.5, 0.5]]),
    )
    write_label_table(
        tmp_path / "new" / "labels.csv",
        [mood],
        tasks=[7, "01"],
        data=[{"label": "theirs", "p_é": None, "more": {"a": [1, "é"]}}, {"data_label": 'a,"b"\nc', "more": -2.5}],
    )
    header, first, second = read(tmp_path / "new" / "labels.csv")
    assert ",".join(header[:8]) == "task,question,label,source,confidence,votes,p_-1,p_é"
    assert header[8:] == ["data_data_label", "data_p_é", "more", "data_label"]
    assert first == ["7", "mood", "-1", "agreed", "0.9", "2", "0.9", "0.1", "theirs", "", '{"a": [1, "é"]}', ""]
    assert second == ["01", "mood", "", "guess", "0.5", "0", "0.5", "0.5", "", "", "-2.5", 'a,"b"\nc']


def test_formulas_become_text_and_numbers_stay(tmp_path):
    formulas, plain = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", " =1", "\r=1"], ["-1", "+2", "-1.5e-3", "a=b", "NA"]
    write_csv(tmp_path / "t.csv", formulas + plain, [formulas + plain, ["\ud800"]])
    wanted = [f"'{text}" for text in formulas] + plain
    assert read(tmp_path / "t.csv") == [wanted, wanted, ["\\ud800"]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["a"], ([1 / number] for number in (1, 0)))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
    with pytest.raises(QuorumError, match="cannot write"):
        write_csv(path / "inside.csv", ["a"], [])


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "t.csv").touch(mode=0o600)
    write_csv(path, ["a"], [])
    assert (read(path), path.stat().st_mode & 0o777) == ([["a"]], 0o600)
