import numpy as np
import pytest
from pytest import approx

from quorum_plugins.audio.acoustic import spectral
from quorum_plugins.audio.acoustic.frames import framed, power_spectrum
from tests.plugins.sounds import noise, tone


def frames_of(samples):
    return spectral.short_frames(samples)[2:-2]


def power_of(samples):
    return spectral.spectrum(frames_of(samples))


def lines(*spectra):
    """A frame for each mapping from hertz to energy."""
    power = np.zeros((len(spectra), len(spectral.HERTZ)), np.float32)
    for frame, spectrum in enumerate(spectra):
        power[frame, np.searchsorted(spectral.HERTZ, list(spectrum))] = list(spectrum.values())
    return power


def test_frames_are_centred_on_their_hops():
    assert framed(np.arange(5), 4, 2).tolist() == [[1, 0, 1, 2], [1, 2, 3, 4], [3, 4, 3, 2]]


@pytest.mark.parametrize(("samples", "frames"), [(1, 1), (160, 1), (161, 2), (16_000, 100)])
def test_there_is_a_frame_for_every_started_hop(samples, frames):
    assert spectral.short_frames(np.ones(samples, np.float32)).shape == (frames, 400)


def test_the_power_spectrum_is_the_squared_transform_of_every_frame():
    frames, window = noise(1).reshape(200, 80), np.hanning(80).astype("f4")
    wanted = np.abs(np.fft.rfft(frames * window, 128)) ** 2
    np.testing.assert_allclose(power_spectrum(frames, window, 128), wanted, atol=1e-5)


def test_a_tone_crosses_zero_twice_a_period():
    assert spectral.zero_crossing_rate(frames_of(tone(1_010))) == approx(2 * 1_010 / 16_000, abs=1 / 399)
    assert spectral.zero_crossing_rate(frames_of(np.tile(np.float32([1, -1]), 800))) == approx(1)


def test_the_rms_of_a_tone_is_its_amplitude_over_root_two():
    assert spectral.rms_energy(frames_of(tone(400))) == approx(0.5 / np.sqrt(2), rel=1e-4)


def test_mfcc_follow_their_definition():
    samples = noise(0.1) + tone(500, 0.1) / 5
    emphasised = samples[1:] - 0.97 * samples[:-1]
    power = np.abs(np.fft.rfft(emphasised[679:1079] * np.hamming(400), 512)) ** 2
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 8_000 / 700), 28) / 2595) - 1)
    hertz = np.arange(257) * 31.25
    levels = [
        np.log(power @ np.minimum((hertz - low) / (top - low), (high - hertz) / (high - top)).clip(0))
        for low, top, high in zip(edges, edges[1:], edges[2:], strict=False)
    ]
    wanted = [np.sqrt(2 / 26) * np.cos(np.pi * k * (np.arange(26) + 0.5) / 26) @ levels for k in range(1, 13)]
    # Emphasis before and after the window differ a little in the lowest band.
    assert spectral.mfcc(spectral.spectrum(spectral.short_frames(samples)), 12)[:, 5] == approx(wanted, abs=0.2)


def test_mfcc_ignore_the_level():
    assert spectral.mfcc(power_of(noise()), 12) == approx(spectral.mfcc(power_of(8 * noise()), 12), abs=0.01)


def test_a_band_holds_only_its_own_frequencies():
    levels = spectral.band_level(lines({250: 1, 500: 2, 2_000: 9}, {125: 5, 750: 5}), 250, 650)
    assert levels == approx([np.log(3e8), 0])


def test_eight_times_the_energy_is_twice_as_loud_and_as_sharp():
    loudness, sharpness = spectral.loudness_and_sharpness(lines({1_000: 1}, {1_000: 8}, {4_000: 1}))
    assert loudness[1] == approx(2 * loudness[0])
    # On the Bark scale, 1 kHz is 8.5 and 4 kHz is 17.4.
    assert sharpness == approx([8.5, 8.5, 17.4], abs=0.3)


def test_roll_off():
    shares = spectral.bin_shares(lines({500: 3, 1_000: 3, 2_000: 2, 4_000: 2}))
    assert spectral.roll_off(shares, (0.25, 0.5, 0.75, 0.9)).ravel().tolist() == [500, 1_000, 2_000, 4_000]


def test_flux_is_a_change_of_shape_and_not_of_level():
    shares = spectral.bin_shares(lines({500: 1}, {500: 9}, {1_000: 1}))
    assert spectral.flux(shares) == approx([0, 0, np.sqrt(2)], abs=0.01)


def test_entropy_counts_equal_lines_in_bits():
    shares = spectral.bin_shares(lines({500: 1}, {500: 1, 1_000: 1, 2_000: 1, 4_000: 1}, {}))
    assert spectral.entropy(shares) == approx([0, 2, np.log2(257)], abs=1e-3)


def test_the_spread_of_two_lines_is_that_of_a_biased_coin():
    variance, skewness, kurtosis = spectral.spread(spectral.bin_shares(lines({1_000: 80, 2_000: 20})))
    assert (variance[0], skewness[0], kurtosis[0]) == approx((0.16, 1.5, 3.25), rel=1e-3)


def test_harmonicity_is_the_depth_of_a_comb():
    comb = np.float32([np.resize([1, np.e**3], 257), np.ones(257)])
    assert spectral.harmonicity(comb) == approx([3, 0], abs=1e-4)
