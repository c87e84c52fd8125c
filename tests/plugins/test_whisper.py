import os
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from label_studio_quorum.features import ExtractorUnavailable, find_extractor
from quorum_plugins.audio.whisper import BINS, MODEL, RATE, WhisperTiny, power_spectrogram
from quorum_plugins.audio.whisper_graph import build_graph
from quorum_plugins.runtime import open_session
from tests.plugins.sounds import encoded, melody

# hidden_states[1] and [2] of transformers 5.27's WhisperModel side by side, at [::499, ::255], for the sound below.
PUBLISHERS = [
    [0.5294, 0.7994, 0.2906, 0.0309],
    [0.7362, 0.3250, 0.0056, 0.1858],
    [0.5716, 0.2730, -0.0936, 0.0747],
    [1.1120, 0.1703, -0.1899, 0.1179],
]


@pytest.fixture
def extract():
    return find_extractor("whisper-tiny").extract


def test_the_graph_computes_what_the_publishers_code_does_and_integers_stay_close():
    power = {"power": power_spectrogram(np.tile(melody(2, RATE), 15))}
    exact, quick = (
        open_session(build_graph(MODEL.find(), RATE, BINS, quantize=quantize)).run(None, power)[0]
        for quantize in (False, True)
    )
    np.testing.assert_allclose(exact[::499, ::255], PUBLISHERS, atol=1e-3)
    assert np.linalg.norm(quick - exact) < 0.07 * np.linalg.norm(exact)


@pytest.mark.parametrize(("kind", "rate"), [("flac", 22_050), ("mp3", 44_100), ("opus", 48_000), ("m4a", 32_000)])
def test_a_sound_is_nearer_to_itself_in_another_format_than_to_another_sound(extract, kind, rate):
    wanted = extract(encoded(melody()))
    same, other = extract(encoded(melody(rate=rate), kind, rate)), extract(encoded(melody(pitch=700)))
    assert np.linalg.norm(same - wanted) < 0.7 * np.linalg.norm(other - wanted)


@pytest.mark.parametrize(
    "samples",
    [np.zeros(RATE), [0.5], melody(0.02, RATE), np.ones(10 * RATE + 1), [np.nan, np.inf, 3e38, -3e38] * 1000],
    ids=["silent", "one sample", "two frames", "one sample past a window", "not finite"],
)
def test_odd_sounds_give_finite_vectors(extract, samples):
    vector = extract(encoded(samples, "wav-float", RATE))
    assert (vector.shape, vector.dtype) == ((1536,), np.float32)
    assert np.isfinite(vector).all()


def test_a_long_file_is_pooled_whole_without_being_held_in_memory(extract):
    piece = melody(10, RATE)
    short, long = extract(encoded(piece, "flac", RATE)), encoded(piece, "flac", RATE, times=60)
    tracemalloc.start()
    try:
        np.testing.assert_allclose(extract(long), short, atol=1e-4)
        assert tracemalloc.get_traced_memory()[1] < 30 * piece.nbytes
    finally:
        tracemalloc.stop()
    assert np.abs(extract(encoded(np.r_[piece, 0 * piece], "flac", RATE)) - short).max() > 0.1


def test_threads_get_the_same_vectors_as_one_caller(extract):
    def vector(number):
        return extract(encoded(melody(0.2 * number, pitch=100 * number)))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(vector, range(1, 9))), list(map(vector, range(1, 9))))


@pytest.mark.parametrize("as_folder", [False, True])
def test_supplied_weights_are_needed_only_once(monkeypatch, tmp_path, as_folder):
    weights = MODEL.find()
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("QUORUM_WHISPER_WEIGHTS", str(weights.parent if as_folder else weights))
    first = WhisperTiny().extract(encoded(melody()))
    monkeypatch.setenv("QUORUM_WHISPER_WEIGHTS", str(tmp_path / "gone"))
    np.testing.assert_array_equal(WhisperTiny().extract(encoded(melody())), first)

    (graph,) = (tmp_path / "models").iterdir()
    graph.write_bytes(b"damaged")
    with pytest.raises(ExtractorUnavailable, match="delete it"):
        WhisperTiny().prepare()


def test_missing_or_other_weights_are_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("QUORUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("QUORUM_WHISPER_WEIGHTS", str(tmp_path))
    with pytest.raises(ExtractorUnavailable, match="cannot read the weights"):
        WhisperTiny().prepare()
    (tmp_path / "model.safetensors").write_bytes(b"half")
    with pytest.raises(ExtractorUnavailable, match="is not the weights of openai/whisper-tiny"):
        WhisperTiny().prepare()


def test_a_failed_download_says_how_to_supply_the_weights(tmp_path):
    code = "from quorum_plugins.audio.whisper import WhisperTiny; WhisperTiny().prepare()"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = os.environ | hub | {"QUORUM_CACHE_DIR": str(tmp_path), "QUORUM_WHISPER_WEIGHTS": ""}
        errors = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stderr
    assert "ExtractorUnavailable: cannot download the weights" in errors
    assert "set QUORUM_WHISPER_WEIGHTS" in errors
    assert "Retrying" not in errors
