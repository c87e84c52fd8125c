import numpy as np
import pytest

from label_studio_quorum.datasets.folder import read_folder
from label_studio_quorum.errors import QuorumError

CLEAN = {
    "tasks": 'task,file,group\n01,audio\\a.wav,x\n1,"é, b.wav",y\nNA,,\n',
    "votes": "task,annotator,label\n1,b,None\n01,b,NA\n01,a,01\n",
    "truth": "task,label\n01,NA\n1,\nNA,unvoted\n",
}

SAVED_AS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace('"é; b.wav"', "é, b.wav"),
    "tabs": lambda text: text.replace(",", "\t").replace('"é\t b.wav"', "é, b.wav"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "letter case": lambda text: text.replace("task", " Task ").replace("label", "LABEL"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "title": lambda text: '"Votes; May",,\n\n' + text,
    "Excel's separator line": lambda text: "sep=,\n" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
}


def folder_of(path, **changed):
    for name, text in (CLEAN | changed).items():
        (path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_folder(path)


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_read_alike_however_they_were_saved(tmp_path, way):
    folder = folder_of(tmp_path, **{name: SAVED_AS[way](text) for name, text in CLEAN.items()})
    assert folder.tasks == ("01", "1", "NA")
    assert folder.files == (tmp_path / "audio" / "a.wav", tmp_path / "é, b.wav", None)
    assert folder.groups == ("x", "y", "")
    votes = folder.votes
    assert (votes.labels, votes.annotators) == (("01", "NA", "None"), ("a", "b"))
    assert np.c_[votes.task, votes.annotator, votes.label].tolist() == [[0, 0, 0], [0, 1, 1], [1, 1, 2]]
    assert (folder.truth.labels, folder.truth.label.tolist()) == (("NA", "unvoted"), [0, -1, 1])


def test_a_text_that_names_a_column_is_not_taken_for_the_header(tmp_path):
    folder = folder_of(tmp_path, tasks="task;text\n01;a job, task, or chore\n1;b\nNA;c\n")
    assert [row["text"] for row in folder.data] == ["a job, task, or chore", "b", "c"]


def test_of_two_answers_by_one_annotator_the_later_stands(tmp_path):
    votes = folder_of(tmp_path, votes="task,annotator,label\n1,a,yes\n1,a,no\n").votes
    assert [votes.labels[label] for label in votes.label] == ["no"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tasks", "id\n1\n", "no header that names task"),
        ("tasks", "task\n", "lists no tasks"),
        ("tasks", "task\n1\n\n1\n", "line 4: task '1' is listed twice"),
        ("tasks", "task\n1\ntask\n", "line 3: the header is repeated"),
        ("tasks", "task,group\n1,a\nTotal,1\n", "line 3: 'Total' looks like a sum"),
        ("tasks", "task,Task\n1,2\n", "two columns named 'task'"),
        ("tasks", "task,text\n1,a, b\n", "line 2: there are more cells"),
        ("tasks", 'task,text\n1,"open\n2,b\n', "line 2: .* check the quotes"),
        ("tasks", "task\n1\né\n".encode("cp1252"), "line 3: the text is not UTF-8"),
        ("votes", "title\ntask,annotator,label\n001,a,x\n", "line 3: task '001' is not in tasks.csv"),
        ("votes", "task,annotator,label\n1,a\n", "line 2: the label is empty"),
        ("truth", "task,label\n1,a\n1,b\n", "line 3: task '1' has a second label"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(QuorumError, match=f"{name}.csv.*{message}"):
        folder_of(tmp_path, **{name: text})


def test_a_row_of_features_that_is_not_finite_is_unknown(tmp_path):
    np.save(tmp_path / "features.npy", [[1, 2], [np.nan, 3], [4, 5]])
    features = folder_of(tmp_path).features
    assert features.values.dtype == np.float32
    assert (features.values.tolist(), features.known.tolist()) == ([[1, 2], [0, 0], [4, 5]], [True, False, True])


@pytest.mark.parametrize("rows", [np.ones((2, 4)), np.ones(3), np.full((3, 1), "a"), np.full((3, 1), None)])
def test_features_that_do_not_fit_are_refused(tmp_path, rows):
    np.save(tmp_path / "features.npy", rows)
    with pytest.raises(QuorumError, match=r"features\.npy"):
        folder_of(tmp_path)
