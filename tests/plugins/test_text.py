"""Both text extractors."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from label_studio_quorum.features import ExtractorUnavailable, UnreadableMedia, find_extractor
from quorum_plugins.runtime import open_session
from quorum_plugins.text import minilm
from quorum_plugins.text.minilm import MODEL, TOKENIZER, MiniLm
from quorum_plugins.text.minilm_graph import build_graph
from quorum_plugins.text.reading import MAX_BYTES

# From sentence-transformers 6.3: the means of hidden_states[3], [6] and [9] and then `encode`'s vector, at [::200].
PUBLISHERS = {
    "The parcel arrived two weeks late.": [-0.4283, 0.498, 0.4533, -0.1956, -0.1134, -0.0484, 0.0837, -0.2497],
    "Das Paket kam zwei Wochen zu spät.": [0.0273, 0.2457, 0.4936, -0.3737, -0.03, 0.3127, 0.0251, -0.1277],
    "荷物は二週間遅れて届きました。 👎": [-0.2947, 0.072, 0.4171, -0.2546, -0.3853, -0.0235, 0.1496, -0.2382],
}


def vector(text, name="minilm"):
    return find_extractor(name).extract(io.BytesIO(text.encode() if isinstance(text, str) else text))


def distance(first, second, name="minilm"):
    return np.linalg.norm(vector(first, name) - vector(second, name))


@pytest.fixture(params=["minilm", "tfidf"])
def name(request):
    return request.param


def test_the_graph_computes_what_the_publishers_code_does_and_integers_stay_close(monkeypatch):
    quick = [vector(text) for text in PUBLISHERS]
    monkeypatch.setattr(minilm, "open_session", lambda _: open_session(build_graph(MODEL.find(), quantize=False)))
    unrounded = MiniLm()
    exact = np.array([unrounded.extract(io.BytesIO(text.encode())) for text in PUBLISHERS])
    np.testing.assert_allclose(exact[:, ::200], list(PUBLISHERS.values()), atol=5e-3)
    assert np.linalg.norm(quick - exact) < 0.15 * np.linalg.norm(exact)


def test_a_translation_is_nearer_than_another_matter_in_the_same_language():
    english, *translations = PUBLISHERS
    assert max(distance(english, other) for other in translations) < distance(english, "The soup needs more salt.")


@pytest.mark.parametrize(
    ("text", "alike", "other"),
    [
        ("Late deliveries", "delivered later", "salty soup"),
        ("荷物が遅れて届いた", "荷物が遅れている", "今日は晴れです"),
    ],
)
def test_tfidf_needs_neither_equal_words_nor_spaces(text, alike, other):
    assert distance(text, alike, "tfidf") < 0.9 * distance(text, other, "tfidf")


def test_a_vector_depends_on_its_text_alone(name):
    texts = [f"order {number} " * number for number in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        backwards = list(pool.map(lambda text: vector(text, name), texts[::-1]))
    np.testing.assert_array_equal(backwards[::-1], [vector(text, name) for text in texts])


def test_accents_count_the_same_however_they_are_composed(name):
    np.testing.assert_array_equal(vector("cafe\u0301 au lait", name), vector("caf\xe9 au lait", name))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_and_not_misread(name, encoding):
    with pytest.raises(UnreadableMedia, match="not in UTF-8"):
        vector("caf\xe9 au lait".encode(encoding), name)


@pytest.mark.parametrize(
    "text", ["a", "\0", "\u200b", "</s><pad><mask>", "x" * 50_000, "x" + "é" * 50_000], ids=range(6)
)
def test_odd_texts_give_finite_vectors(name, text):
    found = vector(text, name)
    assert (found.shape, found.dtype) == (vector("plain", name).shape, np.float32)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("text", ["", " \n\t", "\ufeff"])
def test_an_empty_text_has_no_features(name, text):
    with pytest.raises(UnreadableMedia, match="empty"):
        vector(text, name)


def test_a_long_text_counts_past_one_window_and_is_read_only_to_the_limit(name):
    start = "The parcel arrived late. " * 30
    assert distance(start + "The soup needs more salt. " * 30, start * 2, name) > 0.1
    file = io.BytesIO((start * 5000).encode())
    np.testing.assert_array_equal(find_extractor(name).extract(file), vector(start * 50, name))
    assert file.tell() == MAX_BYTES


def test_a_supplied_folder_needs_the_tokenizer_and_the_weights(monkeypatch, tmp_path):
    tokenizer = MODEL.find(TOKENIZER)
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("QUORUM_MINILM_WEIGHTS", str(tmp_path))
    with pytest.raises(ExtractorUnavailable, match=r"cannot read the weights at \S+tokenizer.json"):
        MiniLm().prepare()
    (tmp_path / TOKENIZER).symlink_to(tokenizer)
    with pytest.raises(ExtractorUnavailable, match=r"cannot read the weights at \S+model.safetensors"):
        MiniLm().prepare()
