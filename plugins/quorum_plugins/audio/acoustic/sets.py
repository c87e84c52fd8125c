"""Which functionals of which descriptors make up each paper's set. Both take samples at 16 kHz."""

from collections.abc import Callable

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray, FloatArray
from quorum_plugins.audio.acoustic import functionals, spectral
from quorum_plugins.audio.acoustic.voicing import Voicing, harmonics_to_noise, perturbation, track_voicing

Functionals = tuple[Callable[[FloatArray], FloatArray], ...]

_TWELVE: Functionals = (functionals.moments, functionals.extremes, functionals.line)
_NINETEEN: Functionals = (functionals.moments, functionals.magnitudes, functionals.percentiles, functionals.time_shares)
_THIRTY_TWO: Functionals = (*_NINETEEN, functionals.trends, functionals.peaks)
_FORTY_TWO: Functionals = (*_THIRTY_TWO, functionals.segments, functionals.linear_prediction)


def is09(samples: FeatureArray) -> FloatArray:
    """Table 1 of Hantke et al. (2018): 12 functionals of each of 16 descriptors, then of each of their deltas."""
    frames, voicing = spectral.short_frames(samples), track_voicing(samples)
    descriptors = [
        spectral.zero_crossing_rate(frames),
        spectral.rms_energy(frames),
        voicing.pitch,
        harmonics_to_noise(voicing),
        spectral.mfcc(spectral.spectrum(frames), 12),
    ]
    return _summary(np.vstack(descriptors), _TWELVE, _TWELVE)


def avec(samples: FeatureArray) -> FloatArray:
    """1,841 values in the manner of the AVEC 2012 set of Han et al. (2016)."""
    voicing = track_voicing(samples)
    flags = np.stack([voicing.voiced, ~voicing.voiced])
    return np.concatenate(
        [
            _summary(_energy_and_spectrum(samples), _FORTY_TWO, _NINETEEN),
            _summary(_voice(voicing), _THIRTY_TWO, _NINETEEN),
            np.vstack([functionals.run_lengths(flags), flags.mean(axis=1)]).T.ravel(),
        ]
    )


def _energy_and_spectrum(samples: FeatureArray) -> FeatureArray:
    """Shape (25, frames)."""
    frames = spectral.short_frames(samples)
    power = spectral.spectrum(frames)
    shares = spectral.bin_shares(power)
    descriptors = [
        spectral.loudness_and_sharpness(power),
        spectral.zero_crossing_rate(frames),
        spectral.band_level(power, 250, 650),
        spectral.band_level(power, 1_000, 4_000),
        spectral.roll_off(shares, (0.25, 0.5, 0.75, 0.9)),
        spectral.flux(shares),
        spectral.entropy(shares),
        spectral.spread(shares),
        spectral.harmonicity(power),
        spectral.mfcc(power, 10),
    ]
    return np.vstack(descriptors)


def _voice(voicing: Voicing) -> FeatureArray:
    """Shape (6, voiced frames). If no frame is voiced, one frame of zeros."""
    voiced = voicing.voiced
    descriptors = [
        voicing.pitch,
        voicing.strength,
        harmonics_to_noise(voicing),
        perturbation(voicing.pitch, voiced),
        perturbation(voicing.pitch, voiced, order=2),
        perturbation(voicing.amplitude, voiced),
    ]
    return np.stack(descriptors)[:, voiced] if voiced.any() else np.zeros((len(descriptors), 1), np.float32)


def _summary(descriptors: FeatureArray, of_contours: Functionals, of_deltas: Functionals) -> FloatArray:
    """Each contour's values in turn, then each delta's."""
    contours = functionals.smoothed(descriptors)
    parts = (contours, of_contours), (functionals.deltas(contours), of_deltas)
    return np.concatenate([np.vstack([each(part) for each in chosen]).T.ravel() for part, chosen in parts])
