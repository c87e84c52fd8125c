import numpy as np
import pytest
from pytest import approx

from quorum_plugins.audio.acoustic.voicing import Voicing, harmonics_to_noise, perturbation, track_voicing
from tests.plugins.sounds import melody, noise, tone

INSIDE = slice(4, -4)


@pytest.mark.parametrize("harmonics", [[1], range(1, 9), range(2, 6)], ids=["pure", "rich", "no fundamental"])
@pytest.mark.parametrize("hertz", [65, 87, 110, 163, 220, 311, 440, 590])
def test_the_pitch_of_a_tone(hertz, harmonics):
    voicing = track_voicing(sum(tone(hertz * k) / k for k in harmonics))
    assert voicing.pitch[INSIDE] == approx(hertz, rel=0.02)
    assert voicing.strength[INSIDE].min() > 0.9


def test_pitch_follows_a_glide_whatever_the_offset():
    time = (np.arange(200) + 0.5) / 100
    pitch = track_voicing(melody(rate=16_000) + 0.5).pitch
    assert pitch[INSIDE] == approx(220 * (1 + 0.2 * time[INSIDE]), rel=0.005)


def test_noise_silence_and_a_faint_hum_are_not_voiced():
    voiced = track_voicing(np.concatenate([tone(200), noise(), 0 * noise(), tone(100) / 100])).voiced
    assert voiced[:97].all()
    assert voiced[103:].mean() < 0.02


@pytest.mark.parametrize("decibels", [5, 10, 20])
def test_harmonics_to_noise_of_a_tone_in_noise(decibels):
    spectrum = np.fft.rfft(noise(4))
    spectrum[4 * 1_000 :] = 0
    hiss = np.fft.irfft(spectrum)
    samples = tone(200, 4) + hiss / hiss.std() * tone(200).std() / 10 ** (decibels / 20)
    assert np.median(harmonics_to_noise(track_voicing(samples.astype("f4")))) == approx(decibels, abs=1)


def test_harmonics_to_noise_is_bounded():
    strength = np.float32([0, 0.5, 0.9, 1])
    assert harmonics_to_noise(Voicing(strength, strength, strength)) == approx([-9.54, 0, 9.54, 30], abs=0.01)


def test_amplitude_is_proportional_to_the_sound():
    assert track_voicing(3 * tone(200)).amplitude == approx(3 * track_voicing(tone(200)).amplitude, rel=1e-4)


def test_perturbation_stays_within_voiced_stretches():
    pitch = np.float32([100, 125, 100, 0, 200, 250])
    assert perturbation(pitch, pitch > 0) == approx([0, 0.2, 0.25, 0, 0, 0.2])
    assert perturbation(pitch, pitch > 0, order=2) == approx([0, 0, 0.5, 0, 0, 0])
