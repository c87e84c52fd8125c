import sys

import numpy as np
import opensmile
import pytest

from label_studio_quorum.features import ExtractorUnavailable, find_extractor
from quorum_plugins.audio.smile import SETS, OpenSmile
from tests.plugins.sounds import encoded, melody, tone


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", SETS)
def test_each_set_gives_opensmiles_own_values_and_copes_with_one_sample(name):
    extractor, samples = find_extractor(f"opensmile:{name}"), melody(1, 16_000)
    wanted = opensmile.Smile(opensmile.FeatureSet[name]).process_signal(samples, 16_000).to_numpy()[0]
    np.testing.assert_array_equal(extractor.extract(encoded(samples, "wav-float", 16_000)), wanted)
    assert extractor.extract(encoded([0.5], rate=16_000)).shape == wanted.shape


def test_sound_that_is_too_loud_is_clipped_and_does_not_wrap_around():
    names = opensmile.Smile(opensmile.FeatureSet.IS09).feature_names
    values = dict(zip(names, OpenSmile("IS09").describe(3 * tone(210)), strict=True))
    assert values["pcm_zcr_sma_amean"] == pytest.approx(2 * 210 / 16_000, rel=0.05)


def test_without_the_package_the_error_gives_the_licence_and_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opensmile", None)
    with pytest.raises(ExtractorUnavailable, match=r"no commercial use.*'label-studio-quorum\[opensmile\]'"):
        OpenSmile("IS09").prepare()
