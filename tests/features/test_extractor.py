import subprocess
import sys

import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import find_extractor
from label_studio_quorum.features.readers import choose_readers
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.settings import Settings


def extractors(kind, **settings):
    """Those that the settings pick for one input of this kind."""
    readers = choose_readers([Input(kind, "$data")], Settings(**settings))
    return readers and [reader.extractor for reader in readers.chosen]


def test_the_default_follows_from_the_kind_of_data():
    assert extractors("audio") == [find_extractor("whisper-tiny")]
    assert [extractors(kind)[0].kind for kind in ("audio", "text", "image")] == ["audio", "text", "image"]
    assert extractors("video") == extractors(None) == []
    assert extractors("audio", features="none") is None


def test_on_audio_a_papers_method_has_its_papers_features():
    assert extractors("audio", method="dal") == [find_extractor("is09")]
    assert extractors("audio", method="ssal") == [find_extractor("avec")]
    assert extractors("text", method="dal") == extractors("text")
    assert extractors("audio", method="dal", features="none") is None


@pytest.mark.parametrize("name", ["whisper", "", "quorum_plugins.audio.whisper:WhisperTiny", "/tmp/model.onnx"])
def test_a_name_only_picks_among_installed_extractors(name):
    with pytest.raises(QuorumError, match=r"for audio data, write it as avec or is09 or .*whisper-tiny or none"):
        extractors("audio", features=name)


def test_a_plugin_may_offer_variants():
    first, second = (find_extractor(f"opensmile:{name}") for name in ("IS09", "eGeMAPSv02"))
    assert first is find_extractor("opensmile:IS09")
    assert first.version != second.version


@pytest.mark.parametrize("variant", ["", ":", ":is09", ":/tmp/mine.conf", ":../IS09", ":IS09:IS09", ":__class__"])
def test_a_variant_only_picks_among_those_offered(variant):
    with pytest.raises(QuorumError, match="write it as opensmile:IS09 or opensmile:IS10 or"):
        extractors("audio", features=f"opensmile{variant}")


def test_a_plain_extractor_has_no_variants():
    with pytest.raises(QuorumError, match="write it as is09 or none"):
        extractors("audio", features="is09:large")


def test_an_extractor_of_other_data_is_refused():
    with pytest.raises(QuorumError, match="for video data, write it as none"):
        extractors("video", features="whisper-tiny")


def test_choosing_finds_plugins_survives_a_broken_one_and_imports_nothing_heavy(tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[quorum.features]\nmine = mine:Mine\nbroken = absent:Absent\n")
    (tmp_path / "mine.py").write_text("class Mine:\n    kind = 'audio'\n")
    code = """
import sys
from label_studio_quorum.features.readers import choose_readers
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.settings import Settings
def choose(name):
    return choose_readers([Input("audio", "$audio")], Settings(features=name)).chosen[0].extractor
print(type(choose("mine")).__name__)
for name in ("other", "broken"):
    try:
        choose(name)
    except Exception as error:
        print(error)
print({"av", "onnx", "onnxruntime", "huggingface_hub", "opensmile", "PIL", "scipy.fft", "sklearn"} & set(sys.modules))
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()
    assert lines[0] == "Mine"
    assert "is09 or mine or opensmile:IS09 or whisper-tiny or none, or as vectors" in lines[1]
    assert lines[2].startswith("the extractor broken cannot be imported")
    assert lines[3] == "set()"
