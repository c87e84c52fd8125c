import subprocess
import sys

import pytest

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import choose_extractor


def test_the_default_follows_from_the_kind_of_data():
    assert choose_extractor(None, "audio") is choose_extractor("whisper-tiny", "audio")
    assert choose_extractor(None, "audio").kind == "audio"
    assert choose_extractor(None, "video") is None
    assert choose_extractor(None, None) is None
    assert choose_extractor("none", "audio") is None


@pytest.mark.parametrize("name", ["whisper", "", "quorum_plugins.audio.whisper:WhisperTiny", "/tmp/model.onnx"])
def test_a_name_only_picks_among_installed_extractors(name):
    with pytest.raises(QuorumError, match=r"for audio data, write it as avec or is09 or .*whisper-tiny or none"):
        choose_extractor(name, "audio")


def test_a_plugin_may_offer_variants():
    first, second = (choose_extractor(f"opensmile:{name}", "audio") for name in ("IS09", "eGeMAPSv02"))
    assert first is choose_extractor("opensmile:IS09", "audio")
    assert first.version != second.version


@pytest.mark.parametrize("variant", ["", ":", ":is09", ":/tmp/mine.conf", ":../IS09", ":IS09:IS09", ":__class__"])
def test_a_variant_only_picks_among_those_offered(variant):
    with pytest.raises(QuorumError, match="write it as opensmile:IS09 or opensmile:IS10 or"):
        choose_extractor(f"opensmile{variant}", "audio")


def test_a_plain_extractor_has_no_variants():
    with pytest.raises(QuorumError, match="write it as is09 or none"):
        choose_extractor("is09:large", "audio")


def test_an_readers_of_other_data_is_refused():
    with pytest.raises(QuorumError, match="for video data, write it as none"):
        choose_extractor("whisper-tiny", "video")


def test_choosing_finds_plugins_survives_a_broken_one_and_imports_nothing_heavy(tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[quorum.features]\nmine = mine:Mine\nbroken = absent:Absent\n")
    (tmp_path / "mine.py").write_text("class Mine:\n    kind = 'audio'\n")
    code = """
import sys
from label_studio_quorum.features import choose_extractor
print(type(choose_extractor("mine", "audio")).__name__)
for name in ("other", "broken"):
    try:
        choose_extractor(name, "audio")
    except Exception as error:
        print(error)
print({"av", "onnx", "onnxruntime", "huggingface_hub", "opensmile", "PIL", "scipy.fft", "sklearn"} & set(sys.modules))
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).splitlines()
    assert lines[0] == "Mine"
    assert lines[1].endswith("is09 or mine or opensmile:IS09 or whisper-tiny or none")
    assert lines[2].startswith("the extractor broken cannot be imported")
    assert lines[3] == "set()"
