"""An extractor that breaks its contract, as an ONNX model does whose output grows with its input."""

import numpy as np

from label_studio_quorum.config import Config
from label_studio_quorum.features.local import extract_files
from label_studio_quorum.features.readers import Reader, Readers
from label_studio_quorum.features.text import text_in
from label_studio_quorum.jobs.context import open_context
from label_studio_quorum.jobs.extracting.feature_table import FeatureTable
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.store.features import cache_vector

TEXTS = ["1 2", "3 4 5", "6 nan", "7", "8 9"]


class Numbers:
    kind, version = "text", "numbers-1"

    def prepare(self):
        pass

    def extract(self, file):
        return np.array(file.read().split(), np.float32)


def test_an_odd_vector_costs_a_folder_only_its_own_row():
    extracted = extract_files(Numbers(), [*map(text_in, TEXTS)], lambda done, total: None)
    assert extracted.rows[[0, 4]].tolist() == [[1, 2], [8, 9]]
    assert list(extracted.problems) == [1, 2, 3]
    assert "3 numbers and others 2" in extracted.problems[1]


def test_an_odd_vector_costs_a_project_only_its_own_task_and_is_not_computed_again(tmp_path):
    store = open_context(Config("http://127.0.0.1:1", "token", tmp_path)).store
    table = FeatureTable(store, Readers((Reader(Input("text", "$t"), "numbers", Numbers()),), False, ()))
    table.refresh(data := lambda: ({"t": text} for text in TEXTS))
    for slot, _, [number] in list(table.missing()):
        cache_vector(store, *slot, vector := np.array(TEXTS[number].split(), np.float32))
        table.fill(slot, vector)
    for _ in range(2):
        assert table.features().known.tolist() == [True, False, False, False, True]
        assert sorted(table.problems()) == [1, 2, 3]
        assert not list(table.missing())
        table.refresh(data)
