import io
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

from label_studio_quorum.features import UnreadableMedia, find_extractor
from quorum_plugins.audio.pieces import mean_over_pieces
from tests.plugins.sounds import encoded, melody, noise, tone

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SIZES = {"is09": 384, "avec": 1_841, "opensmile:IS09": 384}
ODD = {
    "silence": 0 * noise(),
    "one sample": [0.5],
    "two frames": noise(0.02),
    "constant": 0 * noise() + 1,
    "click": np.arange(16_000) == 9_000,
    "huge": 1e30 * noise(),
    "huge tone": 2e9 * tone(1_000),
    "tiny": 1e-22 * tone(200),
    "not numbers": np.resize([np.nan, np.inf, 0.1], 16_000),
}


def vector(name, samples):
    return find_extractor(name).extract(encoded(samples, "wav-float", 16_000))


@pytest.mark.parametrize("sound", ODD)
@pytest.mark.parametrize("name", SIZES)
def test_odd_sounds_give_finite_vectors(name, sound):
    values = vector(name, ODD[sound])
    assert (values.shape, values.dtype) == ((SIZES[name],), np.float32)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("name", SIZES)
def test_what_is_not_audio_is_refused(name):
    with pytest.raises(UnreadableMedia):
        find_extractor(name).extract(io.BytesIO(b"<html>Log in</html>"))


@pytest.mark.parametrize("name", SIZES)
def test_threads_get_the_same_vectors(name):
    sounds = [melody(1, 16_000, pitch) + noise() / 10 for pitch in range(100, 500, 50)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda sound: vector(name, sound), sounds))
    np.testing.assert_array_equal(together, [vector(name, sound) for sound in sounds])


def test_is09_is_laid_out_as_documented():
    swelling = melody(rate=16_000)
    values, deltas = vector("is09", swelling).reshape(2, 16, 12)
    mean, offset, slope = 0, 9, 10
    assert values[1, mean] == approx(swelling.std(), rel=0.1)
    assert values[2, [mean, offset, slope]] == approx([264, 220, 88], rel=0.02)
    assert values[3, mean] > 20
    assert deltas[2, mean] == approx(88 / 200, rel=0.1)


def test_avec_is_laid_out_as_documented():
    values = vector("avec", np.concatenate([tone(210), 0 * tone(210, 0.5), tone(210, 0.5)]))
    spectral, _, voice, _, durations = np.split(values, np.cumsum([25 * 42, 25 * 19, 6 * 32, 6 * 19]))
    assert spectral.reshape(25, 42)[2, 0] == approx(0.75 * 2 * 210 / 16_000, rel=0.05)
    assert voice.reshape(6, 32)[0, 0] == approx(210, rel=0.01)
    assert durations == approx([0.75, 0.25, 0.5, 1, 0.75, 0.5, 0, 0.5, 0.5, 0.25], abs=0.05)


def test_minutes_are_averaged_by_their_length():
    file = encoded(np.repeat([0.125, 0.5], [60 * 16_000, 30 * 16_000]), rate=16_000)
    assert mean_over_pieces(file, lambda samples: samples[:1]) == approx([0.25])


@pytest.mark.parametrize(("name", "minutes"), [("is09", 60), ("avec", 10)])
def test_a_long_file_takes_no_more_memory_than_two_minutes(name, minutes):
    extractor, minute = find_extractor(name), np.tile(melody(rate=16_000), 30)
    vectors, peaks = [], []
    for times in (2, minutes):
        file = encoded(minute, rate=16_000, times=times)
        tracemalloc.start()
        vectors.append(extractor.extract(file))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert vectors[1] == approx(vectors[0])
