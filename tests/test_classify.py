"""Saved models, and `quorum classify`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from label_studio_quorum import classify, saved_model
from label_studio_quorum.core.embedding import Projection
from label_studio_quorum.core.scale import Scale, best_label, chance_of
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.saved_model import Maker, SavedModel, detached, read_model, write_model
from tests.core.projects import clusters, project
from tests.insight.moments import decided
from tests.plugins.sounds import encoded, melody
from tests.replay.test_commands import quorum, rows_of, write

WORDS = {"=food": "bread and cheese", "sport": "the match was won"}
TINY = SavedModel(
    labels=("a", "b"),
    scale=None,
    maker=None,
    projection=Projection(np.ones(2), np.full(2, 2.0), np.eye(2) / 2, np.full(2, 0.5), np.eye(2)),
    weights=4 * np.eye(2),
    offset=np.array([0.0, 0.5]),
)


def through_a_file(model, folder):
    write_model(folder / "model", model)
    return read_model(folder / "model")


def trained(folder, column, cells, labels, *options):
    """The model of a replay in which three people agree on each task."""
    write(folder / "tasks.csv", f"task,{column}", enumerate(cells))
    votes = [(task, person, label) for task, label in enumerate(labels) for person in "abc"]
    write(folder / "votes.csv", "task,annotator,label", votes)
    said = quorum("replay", folder, "--out", folder / "out", *options).output
    return folder / "out" / "classifier.safetensors", said


def records_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize("method", ["quorum", "dal"])
def test_a_saved_model_says_what_the_project_says_of_unvoted_tasks(tmp_path, method):
    truth, features = clusters(160, 3, distance=3)
    rows = [(task, person, truth[task]) for task in range(60) for person in range(2)]
    snapshot, options = project(160, rows, features=features), {"decoy_labels": ["label 3"]}
    moment, default = decided(snapshot, method=method, **options), decided(snapshot, **options)
    model = through_a_file(detached(snapshot, moment.settings, None, moment.model), tmp_path)
    distribution = model.distribution(features.values[60:])
    assert distribution == pytest.approx(default.plan.distribution[60:], abs=1e-4)
    assert np.mean(distribution.argmax(axis=1) == truth[60:]) > 0.7
    assert not distribution[:, 3].any()


def test_so_it_does_on_a_scale(tmp_path):
    truth, features = clusters(200, 4)
    slips = np.random.default_rng(0).integers(-2, 3, size=(100, 2))
    rows = [(task, person, 4 + 4 * truth[task] + slip) for (task, person), slip in np.ndenumerate(slips)]
    snapshot = replace(project(200, rows, features=features), labels=tuple(map(str, range(21))), numeric=True)
    moment = decided(snapshot)
    model = through_a_file(detached(snapshot, moment.settings, None), tmp_path)
    distribution, values = model.distribution(features.values[100:]), model.scale.values
    assert distribution @ values == pytest.approx(moment.opinion.distribution[100:] @ values, abs=0.2)
    confidence = chance_of(model.scale, distribution, best_label(model.scale, distribution))
    assert confidence == pytest.approx(moment.plan.confidence[100:], abs=0.06)


def test_the_same_arrays_give_the_same_answer_in_every_release():
    """If this fails, files that were saved before would mislead: raise `FORMAT`."""
    # The row becomes (2, 0) / sqrt(5), whose squared distances from the landmarks are 0.1556 and 1.05.
    lead = 4 * (np.exp(-0.175 * 0.1556) - np.exp(-0.175 * 1.05)) - 0.5
    assert TINY.distribution(np.array([[2.0, 1.0]]))[0, 0] == pytest.approx(1 / (1 + np.exp(-lead)), abs=1e-4)
    assert saved_model.FORMAT == "1"


def test_clips_are_labelled_and_an_unreadable_one_loses_no_other(tmp_path, monkeypatch):
    def clip(path, pitch):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(melody(0.3, pitch=pitch)).getvalue())
        return path.name

    files = [clip(tmp_path / f"{task}.wav", 200 + 900 * (task % 2) + task) for task in range(16)]
    model, said = trained(tmp_path, "file", files, ["low", "high"] * 8, "--set", "method=al")
    assert "the default method's model of the same votes, and not al's" in said
    new, out = tmp_path / "new", tmp_path / "labels.csv"
    clip(new / "b.WAV", 230), clip(new / "deeper" / "c.wav", 1130), clip(new / ".hidden.wav", 230)
    (new / "a.wav").write_bytes(b"damaged"), (new / "notes.txt").write_text("no clip")
    monkeypatch.setattr(classify, "BATCH", 1)

    said = quorum("classify", model, new, tmp_path / "gone.wav", tmp_path / "tasks.csv", "--out", out).output
    rows = rows_of(out)
    assert [row["label"] for row in rows] == ["", "low", "high", "", *["low", "high"] * 8]
    assert (rows[1]["task"], rows[4]["task"]) == (str(new / "b.WAV"), "0")
    assert (rows[1]["confidence"], rows[1]["error"]) == (rows[1]["p_low"], "")
    assert "damaged or is not audio" in rows[0]["error"]
    assert "there is no file" in rows[3]["error"]
    assert "Passing over 1 file " in said
    assert "Labelled 18 of 20" in said

    for arguments, message in [
        ([new / "a.wav", "--out", out], "nothing could be read"),
        (["--text", "words"], "this one reads audio"),
        ([tmp_path / "out"], "has no such files"),
        ([tmp_path / "votes.csv"], "is a table"),
        ([tmp_path, "--out", tmp_path / "tasks.csv"], "one of the inputs"),
        ([new, "--out", "labels.xlsx"], "end the name in"),
        ([], "nothing to label"),
    ]:
        with pytest.raises(QuorumError, match=message):
            quorum("classify", model, *arguments)
    assert rows_of(out) == rows


def test_texts_are_labelled_however_they_come(tmp_path):
    texts = [f"{words} {number}" for number in range(8) for words in WORDS.values()]
    model, _ = trained(tmp_path, "text", texts, [*WORDS] * 8, "--set", "features=tfidf")
    (tmp_path / "a.txt").write_text("cheese on bread")
    (tmp_path / "b.html").write_text("<script>bread and cheese</script><p>cheese on bread")
    inputs = [tmp_path / "a.txt", tmp_path / "b.html", "--text", "we won the match", "--text", " "]
    for name in ("labels.jsonl", "labels.csv"):
        quorum("classify", model, *inputs, "--out", tmp_path / name)
    plain, page, typed, empty = records_of(tmp_path / "labels.jsonl")
    assert (plain["label"], typed["label"], typed["task"]) == ("=food", "sport", "we won the match")
    assert page["distribution"] == plain["distribution"]
    assert (empty["label"], empty["distribution"], empty["error"]) == (None, None, "its text is empty")
    assert rows_of(tmp_path / "labels.csv")[0]["label"] == "'=food"
    with pytest.raises(QuorumError, match="is audio"):
        quorum("classify", model, tmp_path / "clip.wav")

    quorum("replay", tmp_path, "--out", tmp_path / "out", "--set", "features=none")
    assert not model.exists()


def test_ready_made_features_give_numbers(tmp_path):
    truth, features = clusters(40, 3)
    np.save(tmp_path / "features.npy", features.values)
    model, _ = trained(tmp_path, "group", truth, truth / 2 + 1, "--answers", "numbers")
    features.values[0] = np.nan
    np.save(tmp_path / "features.npy", features.values)
    quorum("classify", model, tmp_path, "--out", tmp_path / "labels.jsonl")
    unknown, *records = records_of(tmp_path / "labels.jsonl")
    assert "missing" in unknown["error"]
    assert np.mean([record["label"] for record in records] == truth[1:] / 2 + 1) > 0.9
    assert [record["number"] for record in records] == pytest.approx(truth[1:] / 2 + 1, abs=0.35)

    np.save(tmp_path / "features.npy", features.values[:, :5])
    with pytest.raises(QuorumError, match="takes 24 features, and these have 5"):
        quorum("classify", model, tmp_path)
    with pytest.raises(QuorumError, match="--set features=NAME"):
        quorum("classify", model, tmp_path / "clip.wav")


def test_a_file_with_any_byte_changed_or_cut_off_never_gives_other_answers(tmp_path):
    path, row = tmp_path / "model", np.array([[2.0, 1.0]])
    write_model(path, TINY)
    whole, accepted = path.read_bytes(), []
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                accepted.append(read_model(path).distribution(row))
            except QuorumError:
                continue
    assert not accepted


@pytest.mark.parametrize(
    "change",
    [
        {"labels": ("a", "b", "c")},
        {"labels": ("a", "a")},
        {"scale": Scale(np.arange(2.0), 1, 0)},
        {"labels": ("2", "1"), "scale": Scale(np.arange(2.0), 1, 0)},
        {"offset": np.array([0, np.nan])},
        {"offset": np.array([0, 1])},
        {"weights": np.ones(2)},
        {"projection": Projection(*map(np.ones, [1, 1, (10_001, 1), 10_001, (10_001, 2)]))},
        {"projection": Projection(*map(np.ones, [0, 0, (2, 0), 2, (2, 2)]))},
    ],
)
def test_parts_that_do_not_fit_are_refused(tmp_path, change):
    with pytest.raises(QuorumError, match="is damaged"):
        through_a_file(replace(TINY, **change), tmp_path)


def test_other_files_and_other_extractors_are_refused_by_name(tmp_path):
    save_file({"weight": np.ones(2)}, tmp_path / "foreign")
    save_file({"weight": np.ones(2)}, tmp_path / "newer", {"quorum_format": "3"})
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(saved_model.MAX_BYTES + 1)
    for name, extractor in {"older": "tfidf", "code": "os:system", "without": "none"}.items():
        write_model(tmp_path / name, replace(TINY, maker=Maker(name=extractor, kind="text", version="tfidf-0")))
    for name, message in {
        "foreign": "is not a Quorum model",
        "newer": "has format '3'",
        "huge": "larger than",
        "gone": "there is no model file",
        "older": "features of tfidf-0, and this installation computes tfidf-1",
        "code": "needs the extractor 'os:system'",
        "without": "needs the extractor 'none'",
    }.items():
        with pytest.raises(QuorumError, match=message):
            quorum("classify", tmp_path / name, "--text", "words")
