"""`quorum features` and `quorum replay` on text."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from label_studio_quorum.datasets.export import read_export
from tests.replay.test_commands import quorum, summary_of, write

TEXTS = [f"{('The parcel came late', 'The soup lacks salt')[task % 2]} on day {task}" for task in range(12)]


@pytest.fixture
def data(tmp_path):
    """Even tasks are about parcels and odd ones about soup. The last has no text."""
    write(tmp_path / "tasks.csv", "task,text", enumerate([*TEXTS, ""]))
    write(tmp_path / "votes.csv", "task,annotator,label", [[t, a, "ps"[t % 2]] for t in range(13) for a in "abc"])
    return tmp_path


def export(folder, rows):
    def votes(task):
        result = [{"from_name": "topic", "to_name": "shown", "value": {"choices": ["ps"[task % 2]]}}]
        return [{"completed_by": person, "result": result} for person in (1, 2, 3)]

    tasks = [{"id": task, "data": row, "annotations": votes(task)} for task, row in enumerate(rows)]
    (path := folder / "export.json").write_text(json.dumps(tasks))
    return path


def test_features_of_a_text_column(data):
    assert "task '12' has no features: its text is empty" in quorum("features", data, "--out", data / "x.npy").stderr
    rows = np.load(data / "x.npy")
    assert rows.shape == (13, 1536)
    assert np.isnan(rows[12]).all()
    assert np.linalg.norm(rows[2:12, None] - rows[:2], axis=2).argmin(axis=1).tolist() == [0, 1] * 5


def test_replay_follows_an_edited_text(data, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(data / "cache"))
    for texts, known in (([*TEXTS, ""], 12), (["", *TEXTS[1:], ""], 11)):
        write(data / "tasks.csv", "task,text", enumerate(texts))
        quorum("replay", data, "--out", data / "out", "--set", "features=tfidf")
        assert summary_of(data / "out")["tasks_with_features"] == known


def test_replay_goes_on_with_no_network(data):
    offline = {"QUORUM_CACHE_DIR": str(data), "HF_HUB_CACHE": str(data), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "label_studio_quorum", "replay", data, "--out", data / "out"]
    errors = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True, check=True).stderr
    assert "going on without the model: cannot download" in errors
    assert "QUORUM_MINILM_WEIGHTS" in errors
    assert summary_of(data / "out")["tasks_with_features"] == 0


def test_replay_of_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path / "cache"))
    path = export(tmp_path, [{"source": "web", "review": text} for text in [*TEXTS, None]])
    assert "its field 'review'" in quorum("replay", path, "--out", tmp_path / "out", "--set", "features=tfidf").stderr
    assert summary_of(tmp_path / "out")["tasks_with_features"] == 12


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"shown": "Fine", "text": "Some more words"}, "shown"),
        ({"text": "Fine", "note": "Some more words"}, "text"),
        ({"id": 5, "talk": [{"text": "Hello"}]}, "talk"),
        ({"shown": "/data/upload/1/a b.wav", "text": "A transcript"}, None),
        ({"url": "s3://bucket/clip", "speaker": "Ann"}, None),
        ({"image": "data:image/png;base64,AAAA"}, None),
        ({"file": "clips/a.wav"}, None),
        ({}, None),
    ],
)
def test_which_field_of_an_export_is_its_text(tmp_path, row, field):
    assert read_export(export(tmp_path, [row])).text_field == field
