"""Tables, vectors in the tasks' data, and several inputs together, as the default method's classifier sees them."""

import json

import numpy as np
import pytest

from label_studio_quorum.core.learn import learn
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features.joining import join
from label_studio_quorum.features.readers import read_in_place
from label_studio_quorum.features.table import cells_of, columns_of
from label_studio_quorum.features.vectors import find_key, usual_width, vector_features
from label_studio_quorum.jobs.extracting.features import readers_of
from label_studio_quorum.settings import Settings
from tests.core.projects import project

TASKS, LABELLED = 240, 80
TRUTH = np.arange(TASKS) % 2
TABLE = '<View><Table name="item" value="$item"/></View>'
CALL = '<View><Audio name="a" value="$audio"/><Text name="t" value="$text"/><Table name="f" value="$item"/></View>'


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hits(data, **settings):
    """Whether each task without a label is put right."""
    readers = readers_of(TABLE, Settings(**settings)).for_tasks(data)
    features = join([read_in_place(reader, data) for reader in readers])
    votes = [(task, annotator, TRUTH[task]) for task in range(LABELLED) for annotator in range(2)]
    model = learn(project(TASKS, votes, labels=2, features=features), Settings())
    return model.opinion(np.arange(LABELLED, TASKS)).argmax(axis=1) == TRUTH[LABELLED:]


def test_a_tiny_column_counts_beside_huge_ones_outliers_and_gaps(rng):
    tables = [
        {"dose": 1e-7 * (5 + label + rng.normal(0, 0.15)), "income": 1e9 * rng.lognormal(), "id": f"row {number}"}
        | {"time": str(1.7e9 + rng.normal()), "note": rng.choice(["n/a", "", "12.5"])}
        for number, label in enumerate(TRUTH)
    ]
    tables[0]["dose"], tables[1]["dose"], tables[2]["dose"], tables[3]["time"] = -999, None, "unknown", "inf"
    assert hits([{"item": table} for table in tables]).mean() > 0.95


@pytest.mark.parametrize(
    "cells", [("Red", "blue "), (True, False), ({"a": [1, 5]}, {"a": [1, "7"]}), (3.5, None), (2, "none")]
)
def test_words_flags_nested_cells_and_gaps_all_tell(rng, cells):
    data = [{"item": json.dumps({"cell": cells[label], "noise": rng.normal()})} for label in TRUTH]
    assert hits(data).mean() > 0.95


def test_what_never_repeats_or_never_differs_is_no_column():
    tables = [cells_of({"name": f"Ann {number}", "unit": "kg", "one": 1, "weight": number}) for number in range(20)]
    assert [column.name for column in columns_of(tables)] == ["weight"]


def test_a_narrow_input_is_heard_beside_a_wide_one(rng):
    data = [{"item": {"size": label + rng.normal(0, 0.2)}, "vector": rng.normal(size=500).tolist()} for label in TRUTH]
    assert hits(data).mean() > 0.95
    assert hits(data, features="vectors").mean() < 0.65


def test_an_input_that_tells_nothing_loses_its_say(rng):
    weak = [{"vector": (0.15 * label + rng.normal(size=400)).tolist()} for label in TRUTH]
    noisy = [one | {"item": rng.normal(size=30).tolist()} for one in weak]
    assert hits(noisy).mean() > hits(weak).mean() - 0.05


def test_a_task_is_judged_by_the_inputs_that_it_has(rng):
    data = [
        {"item": {"size": 100 + label + rng.normal(0, 0.2)}, "vector": (9 + label + rng.normal(size=50)).tolist()}
        for label in TRUTH
    ]
    for number in range(0, TASKS, 5):
        del data[number]["item"], data[number + 1]["vector"]
    assert hits(data).mean() > 0.95


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (lambda rng: {"clip": rng.normal(size=8).tolist()}, "clip"),
        (lambda rng: {"Embedding": json.dumps([1, 2, 3]), "peaks": rng.normal(size=99).tolist()}, "Embedding"),
        (lambda rng: {"peaks": rng.normal(size=rng.integers(8, 99)).tolist()}, None),
        (lambda rng: {"box": rng.random(4).tolist(), "ids": list(range(20)), "words": ["1.5"] * 9}, None),
        (lambda rng: {"item": rng.normal(size=8).tolist()}, None),
        (lambda rng: {"members": [3, 7], "featured": [4, 9], "feature_ids": [2, 5]}, None),
        (lambda rng: {"class_vector": np.eye(9)[rng.integers(9)].tolist()}, None),
        (lambda rng: {"softLabel": rng.dirichlet(np.ones(9)).tolist(), "gold_vec": [0.9, 0.1]}, None),
        (lambda rng: {"yamnet_scores": rng.dirichlet(np.ones(9)).tolist()}, "yamnet_scores"),
        (lambda rng: {"textEmb": rng.integers(-128, 128, 4).tolist()}, "textEmb"),
    ],
)
def test_vectors_are_told_from_other_lists(rng, make, key):
    assert find_key([make(rng) for _ in range(20)], shown=["item"]) == key


@pytest.mark.parametrize(
    ("config", "method", "last"),
    [(CALL, "quorum", "vectors:peaks"), (CALL, "dal", "table"), ("<View/>", "dal", "vectors:peaks")],
)
def test_a_papers_method_reads_vectors_unasked_only_if_it_has_nothing_else(rng, config, method, last):
    data = [{"peaks": rng.normal(size=20).tolist()} for _ in range(5)]
    assert readers_of(config, Settings(method=method)).for_tasks(data)[-1].name == last


def test_vectors_are_found_in_a_late_import_and_among_deleted_tasks():
    late = [{"embedding": [0.5, 2]}]
    assert find_key([{"text": "a"}] * 10_000 + late * 500, []) == find_key([{}] * 10_000 + late * 3, []) == "embedding"


def test_a_vector_that_is_unlike_the_others_is_left_out():
    values = [[1, 2], "[3, 4.5]", [1], [1, None], [1, "2"], [1, [2]], [1, float("nan")], [1, 10**400], None, "["]
    features = vector_features(values, usual_width(values))
    assert features.values[features.known].tolist() == [[1, 2], [3, 4.5]]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, "whisper-tiny, minilm, table"),
        ({"method": "dal"}, "is09, minilm, table"),
        ({"features": "tfidf"}, "tfidf"),
        ({"features": ["is09", "table", "vectors:my key"]}, "is09, table, vectors:my key"),
    ],
)
def test_the_setting_lists_all_that_is_read(settings, names):
    assert readers_of(CALL, Settings(**settings)).name == names


@pytest.mark.parametrize("name", ["dinov2-small", "tfidf, none", "", "vectors:", "/etc/passwd"])
def test_a_name_that_fits_no_input_is_refused(name):
    with pytest.raises(QuorumError, match=r"for audio and text and table data, write it as .*table or none"):
        readers_of(CALL, Settings(features=name))
