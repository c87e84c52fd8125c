"""Data folders with several inputs: their features, their replay and their saved models."""

import json
from dataclasses import replace

import numpy as np
import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.saved_model import read_model, write_model
from tests.plugins.pictures import SHAPES, drawing
from tests.plugins.sounds import encoded, melody
from tests.replay.test_commands import quorum, rows_of, write

WORDS = "bread and cheese", "the match was won"


def trained(folder, header, rows, *options):
    """Three people agree that the tasks take turns between the labels 0 and 1."""
    write(folder / "tasks.csv", f"task,{header}", [(task, *row) for task, row in enumerate(rows)])
    votes = [(task, person, f"label {task % 2}") for task in range(len(rows)) for person in "abc"]
    write(folder / "votes.csv", "task,annotator,label", votes)
    quorum("replay", folder, "--out", folder / "out", "--set", "min_votes=2", "--set", "auto_label=false", *options)
    return folder / "out" / "classifier.safetensors"


def labels(model, *arguments):
    quorum("classify", model, *arguments, "--out", out := model.with_name("new.csv"))
    return [row["label"][-1:] or row["error"] for row in rows_of(out)]


def test_clips_with_transcripts_are_known_by_either(tmp_path, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path / "cache"))
    for task in range(24):
        (tmp_path / f"{task}.wav").write_bytes(encoded(melody(0.3, pitch=200 + 500 * (task % 2) + task)).read())
    rows = [(f"{task}.wav", f"{WORDS[task % 2]} {task}" * (task != 3)) for task in range(24)]
    model = trained(tmp_path, "file,text", rows, "--set", "features=is09,tfidf")
    said = quorum("features", tmp_path, "--out", tmp_path / "x.npy", "--set", "features=is09,tfidf").output
    assert "task '3' lacks an input" in said
    assert np.isfinite(np.load(tmp_path / "x.npy")).all()

    assert labels(model, tmp_path / "4.wav", tmp_path / "5.wav", "--text", WORDS[1]) == ["0", "1", "1"]
    new = [(0, "3.wav", ""), (1, "", WORDS[0]), (2, "gone.wav", WORDS[0]), (3, "", "")]
    write(tmp_path / "tasks.csv", "task,file,text", new)
    heard, read, broken, empty = labels(model, tmp_path)
    assert (heard, read, "no file" in broken, "missing" in empty) == ("1", "0", True, True)


def test_a_folder_of_images(tmp_path):
    for task in range(22):
        drawing(SHAPES[task % 2], task).save(tmp_path / f"{task}.{'PNG' if task % 3 else 'jpg'}")
    model = trained(tmp_path, "file", [[f"{task}.{'PNG' if task % 3 else 'jpg'}"] for task in range(20)])
    assert labels(model, tmp_path / "20.PNG", tmp_path / "21.jpg") == ["0", "1"]


def test_a_table_keeps_its_columns_in_a_saved_model(tmp_path):
    rows = [(1e-6 * (task % 2 + task / 100), "ab"[task % 3 > 0], 1e6 * (task % 7)) for task in range(30)]
    model = trained(tmp_path, "dose,site,cost", rows, "--set", "features=table")
    write(tmp_path / "tasks.csv", "task,site,extra,dose", [(0, "c", 5, 1.2e-6), (1, "a", 5, 1e-7)])
    assert labels(model, tmp_path) == ["1", "0"]
    with pytest.raises(QuorumError, match="single files do not give"):
        labels(model, model)

    saved = read_model(model)
    for change in ({"taken": 1}, {"width": 10**9}, {"columns": ()}):
        write_model(tmp_path / "odd", replace(saved, parts=(replace(saved.parts[0], **change),)))
        with pytest.raises(QuorumError, match="is damaged"):
            read_model(tmp_path / "odd")


def test_vectors_in_a_column_are_found(tmp_path):
    cells = np.random.default_rng(0).normal(size=(30, 9)) + 3 * (np.arange(30) % 2)[:, None]
    model = trained(tmp_path, "clip", [[f'"{json.dumps(row)}"'] for row in cells.tolist()])
    assert labels(model, tmp_path)[:4] == ["0", "1", "0", "1"]
    write(tmp_path / "tasks.csv", "task,clip", [(0, '"[1.5, 2]"'), (1, f'"{cells[1].tolist()}"')])
    assert labels(model, tmp_path) == ["its clip is not a list of 9 finite numbers", "1"]
