"""ONNX models that the operator registers. These are tiny, so that what they should give is plain."""

import io

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import ExtractorUnavailable, UnreadableMedia, extractor, find_extractor
from quorum_plugins.registered.registry import registered
from tests.features.test_extractor import extractors
from tests.plugins.pictures import saved
from tests.plugins.sounds import encoded


def write_model(path, inputs, nodes, **constants):
    """`inputs` are rows of a name, a type and a shape. The output is `out`."""
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(*row) for row in inputs],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)


def write_identity(path, shape, type=TensorProto.FLOAT):
    write_model(path, [("in", type, shape)], [helper.make_node("Cast", ["in"], ["out"], to=TensorProto.FLOAT)])


@pytest.fixture
def register(tmp_path, monkeypatch):
    def write(entry):
        (tmp_path / "models.toml").write_text(f'[mine]\npath = "model.onnx"\n{entry}')
        monkeypatch.setenv("QUORUM_ONNX_MODELS", str(tmp_path / "models.toml"))
        return registered()["mine"]()

    return write


@pytest.mark.parametrize(
    ("shape", "type", "wanted"),
    [
        (["batch", 3, "height", "width"], TensorProto.FLOAT, [1, -1, -0.6]),
        ([1, 8, 12, 3], TensorProto.FLOAT16, [1, -1, -0.6]),
        ([1, 8, 8, 3], TensorProto.UINT8, [255, 0, 51]),
        ([1, 1, 8, 8], TensorProto.FLOAT, [-0.2]),
    ],
)
def test_an_image_comes_in_the_layout_that_the_model_takes(tmp_path, register, shape, type, wanted):
    write_identity(tmp_path / "model.onnx", shape, type)
    model = register('kind = "image"\nmean = [0.5, 0.5, 0.5]\nstd = [0.5, 0.5, 0.5]')
    assert model.extract(saved(Image.new("RGB", (30, 20), (255, 0, 51)))) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("shape", [[1, "samples"], ["samples"], [1, 1, 8000]])
def test_audio_is_the_mean_of_its_windows_by_their_length(tmp_path, register, shape):
    write_model(
        tmp_path / "model.onnx", [("in", TensorProto.FLOAT, shape)], [helper.make_node("ReduceMax", ["in"], ["out"])]
    )
    sound = encoded(np.repeat([0.2, 0.8], [8000, 4000]), "wav-float", 8000)
    assert register('kind = "audio"\nrate = 8000\nseconds = 1').extract(sound) == pytest.approx([0.4], abs=1e-3)


@pytest.mark.parametrize(
    ("length", "entry", "wanted"),
    [("tokens", "", [0, 2 / 3, 1 / 3]), (8, "", [0, 2 / 3, 1 / 3]), ("tokens", 'pooling = "first"', [0, 0, 1])],
)
def test_a_text_is_pooled_over_its_own_tokens(tmp_path, register, length, entry, wanted):
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "late": 1, "parcel": 2}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    inputs = [(name, TensorProto.INT64, [1, length]) for name in ("input_ids", "attention_mask", "token_type_ids")]
    node = helper.make_node("Gather", ["words", "input_ids"], ["out"])
    write_model(tmp_path / "model.onnx", inputs, [node], words=np.eye(3, dtype=np.float32))
    assert register(f'kind = "text"\n{entry}').extract(io.BytesIO(b"parcel late late")) == pytest.approx(wanted)


def test_the_version_follows_the_model_and_its_entry(tmp_path, register):
    write_identity(tmp_path / "model.onnx", [1, 3, 4, 4])
    first, again, resized = (register(f'kind = "image"\n{entry}').version for entry in ("", "", "size = 9"))
    write_identity(tmp_path / "model.onnx", [1, 3, 5, 5])
    assert first == again
    assert len({first, resized, register('kind = "image"').version}) == 3


def test_a_setting_only_picks_among_registered_names(tmp_path, register, request):
    write_identity(tmp_path / "model.onnx", [1, 3, 4, 4])
    register('kind = "image"')
    extractor._load.cache_clear()
    request.addfinalizer(extractor._load.cache_clear)
    assert find_extractor("onnx:mine").version.startswith("onnx:mine-")
    for name in ("onnx", f"onnx:{tmp_path / 'model.onnx'}", "onnx:model.onnx"):
        with pytest.raises(QuorumError, match="write it as onnx:mine or none"):
            extractors("image", features=name)


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ('kind = "video"', "wrong entry"),
        ('kind = "image"\nsise = 3', "sise"),
        ("kind = image", "is not TOML"),
        ('kind = "image"\noutput = "logits"', "its outputs are out, and not logits"),
        ('kind = "image"', "not an image's"),
        ('kind = "text"', "cannot read .*tokenizer.json"),
        ('kind = "text"\ntokenizer = "models.toml"', "cannot load it"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, register, entry, fault):
    write_identity(tmp_path / "model.onnx", [1, 4])
    with pytest.raises(ExtractorUnavailable, match=fault):
        register(entry).prepare()


def test_values_that_are_not_finite_are_never_cached(tmp_path, register):
    inputs = [("in", TensorProto.FLOAT, [1, 3, 4, 4])]
    write_model(tmp_path / "model.onnx", inputs, [helper.make_node("Log", ["in"], ["out"])])
    with pytest.raises(UnreadableMedia, match="not finite"):
        register('kind = "image"').extract(saved(Image.new("RGB", (4, 4))))
