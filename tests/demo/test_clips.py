import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from label_studio_quorum.demo.clips import Clips, read_clips
from label_studio_quorum.demo.project import create_project
from label_studio_quorum.demo.sounds import generate_clips
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import find_extractor


@pytest.fixture
def folder(tmp_path):
    """Ten dogs, ten cats and a clip with no truth, named and sorted by label."""
    names = [f"{label}{number}" for label in ("dog", "cat") for number in range(10)]
    for name in [*names, "unknown"]:
        (tmp_path / f"{name}.wav").write_text(name)
    (tmp_path / "tasks.csv").write_text("task,file\n" + "".join(f"{name},{name}.wav\n" for name in [*names, "unknown"]))
    (tmp_path / "truth.csv").write_text("task,label\n" + "".join(f"{name},{name[:3]}\n" for name in names))
    return tmp_path


def test_a_sample_is_seeded_shuffled_and_keeps_each_clips_label(folder):
    sample, everything = read_clips(folder, 8, seed=1), read_clips(folder, None, seed=1)

    assert (len(sample.files), len(everything.files)) == (8, 20)
    assert sample.files == read_clips(folder, 8, seed=1).files != read_clips(folder, 8, seed=2).files
    assert [everything.labels[label] for label in everything.truth] == [file.name[:3] for file in everything.files]
    assert np.count_nonzero(np.diff(everything.truth)) > 1


@pytest.mark.parametrize(("missing", "reason"), [("truth.csv", "has no truth.csv"), ("cat3.wav", "'cat3' has no clip")])
def test_an_incomplete_folder_is_refused(folder, missing, reason):
    (folder / missing).unlink()
    with pytest.raises(QuorumError, match=reason):
        read_clips(folder, None, seed=0)


def test_uploads_past_one_request_keep_their_clip_and_lose_their_name(label_studio, folder):
    files = read_clips(folder, None, seed=0).files * 6
    labels = ('<Dog> & "co"', "Chat d'été")
    project = create_project(label_studio.admin, "Uploads", Clips(files, np.zeros(120, np.int64), labels))
    tasks = project.tasks()

    assert sorted(map(project.clip_of, tasks)) == list(range(120))
    assert not any(word in str(task["data"]) for task in tasks for word in ("dog", "cat"))
    for task in tasks[::17]:
        assert project.admin.http.get(task["data"]["audio"]).text == files[project.clip_of(task)].stem
    assert project.admin.get(f"/api/projects/{project.id}/")["parsed_label_config"]["label"]["labels"] == list(labels)


def test_generated_sounds_follow_from_the_seed(tmp_path):
    first, again, other = (
        [file.read_bytes() for file in generate_clips(tmp_path, 6, seed).files] for seed in (1, 1, 2)
    )
    assert first == again != other


def test_generated_sounds_can_be_learned_but_not_perfectly(tmp_path):
    clips = generate_clips(tmp_path, 120)
    extractor = find_extractor("whisper-tiny")
    extractor.prepare()
    vectors = []
    for file in clips.files:
        with file.open("rb") as audio:
            vectors.append(extractor.extract(audio))

    accuracy = cross_val_score(LogisticRegression(), scale(np.array(vectors, float)), clips.truth, cv=4).mean()

    assert 0.7 < accuracy < 0.97
