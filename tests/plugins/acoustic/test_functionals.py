import numpy as np
import pytest
from pytest import approx
from scipy import signal

from quorum_plugins.audio.acoustic import functionals as f

ALL = [f.moments, f.extremes, f.line, f.trends, f.magnitudes, f.percentiles, f.time_shares, f.segments, f.peaks]
ALL += [f.linear_prediction]


def of(functional, contour):
    return functional(np.array([contour], float)).ravel()


def test_smoothing_spreads_a_spike_over_three_frames():
    assert of(f.smoothed, [0, 0, 3, 0, 0]) == approx([0, 1, 1, 1, 0])


def test_the_delta_of_a_ramp_is_its_step():
    assert of(f.deltas, [0, 2, 4, 6, 8, 10]) == approx([1, 1.6, 2, 2, 1.6, 1])


def test_moments_of_a_biased_coin():
    assert of(f.moments, [0, 0, 0, 0, 1]) == approx([0.2, 0.4, 1.5, 3.25])


def test_extremes():
    assert of(f.extremes, [2, 7, 3, -1, 7]) == approx([-1, 7, 0.75, 0.25, 8])


def test_the_line_of_a_ramp_and_of_a_tent():
    assert of(f.line, [3, 5, 7, 9]) == approx([3, 6, 0])
    assert of(f.line, [0, 3, 0]) == approx([1, 0, 2])


def test_trends_agree_with_polynomial_fits():
    time = np.linspace(0, 1, 50)
    contour = 4 * time**2 - time + np.random.default_rng(0).normal(size=50)
    (straight, line_error, *_), (bent, parabola_error, *_) = (np.polyfit(time, contour, d, full=True) for d in (1, 2))
    assert of(f.trends, contour) == approx([straight[0], line_error[0] / 50, bent[0], parabola_error[0] / 50])


def test_magnitudes():
    assert of(f.magnitudes, [1, -4]) == approx([np.sqrt(8.5), 2 / 2.5])


def test_percentiles_of_squares():
    assert of(f.percentiles, np.arange(101) ** 2) == approx([625, 2500, 5625, 1875, 3125, 5000, 1, 9801, 9800])


def test_time_shares():
    assert of(f.time_shares, [10, 13, 16, 20, 12]) == approx([0.6, 0.4, 0.2, 0.75])


def test_segments():
    assert of(f.segments, [9, 0, 2, 3, 9, 9]) == approx([0.02, 0.01, 0.01, 0.03])


def test_peaks():
    # Maxima 4, 8 and 6 at frames 1, 4 and 9; minima 2 and 0 at frames 2 and 8. The level step on the way is no turn.
    contour = [0, 4, 2, 5, 8, 6, 6, 2, 0, 6, 1]
    assert of(f.peaks, contour) == approx([450, 150, -200, 0, 0.04, 0.01, 6, 4, 2])


def test_linear_prediction_finds_the_weights_of_a_known_process():
    kicks = np.random.default_rng(0).normal(size=50_000)
    contour = signal.lfilter([1], [1, -0.9, 0.4], kicks)
    assert of(f.linear_prediction, contour + 7) == approx([0.9, -0.4, 0, 0, 0, 1 / contour.var()], abs=0.02)


def test_a_flat_contour_has_no_shape():
    flat = f.smoothed(np.full((1, 77), 0.1, np.float32))
    assert not f.deltas(flat).any()
    assert not f.moments(flat)[1:].any()
    for functional in (f.trends, f.time_shares, f.segments, f.peaks, f.linear_prediction):
        assert not functional(flat).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frames", [1, 2, 3, 6, 40])
@pytest.mark.parametrize("functional", ALL)
def test_values_are_finite_and_come_from_their_own_contour(functional, frames):
    contours = np.random.default_rng(0).normal(size=(5, frames)) * [[1], [0], [1e12], [1e-12], [1]]
    together = functional(contours)
    assert np.isfinite(together).all()
    for values, contour in zip(together.T, contours, strict=True):
        assert values == approx(of(functional, contour), abs=1e-9 * max(1, contour.var()))
