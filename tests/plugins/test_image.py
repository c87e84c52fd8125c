import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from label_studio_quorum.features import UnreadableMedia, find_extractor
from quorum_plugins.image.decode import pixels, read_image
from quorum_plugins.image.dinov2 import GRID, MODEL, PATCH, patches_of
from quorum_plugins.image.dinov2_graph import build_graph
from quorum_plugins.runtime import open_session
from tests.plugins.pictures import photo, saved

# last_hidden_state of transformers 5.27's Dinov2Model at [::65, ::127], for the pattern below.
PUBLISHERS = [
    [-5.1191, -1.0712, -3.9386, -1.2155],
    [-4.3782, 1.5545, -2.0632, -3.2623],
    [-5.7178, 0.2694, -1.9204, -2.0675],
    [-2.4193, -3.9468, -4.213, 0.5335],
]


def gap(file, image):
    return np.abs(pixels(file, 48) - pixels(saved(image), 48)).mean()


def test_the_graph_computes_what_the_publishers_code_does_and_integers_stay_close():
    y, x = np.mgrid[: GRID * PATCH, : GRID * PATCH]
    pattern = np.stack([x, y, x * y % 256], axis=-1).astype(np.uint8)
    graph = open_session(build_graph(MODEL.find(), GRID, quantize=False))
    (exact,) = graph.run(None, {"patches": patches_of(pattern.astype(np.float32))})
    np.testing.assert_allclose(exact[::65, ::127], PUBLISHERS, atol=1e-3)
    quick = find_extractor("dinov2-small").extract(saved(Image.fromarray(pattern)))
    pooled = np.append(exact[0], exact[1:].mean(axis=0))
    assert np.linalg.norm(quick - pooled) < 0.2 * np.linalg.norm(pooled)


def test_a_part_of_a_photo_is_nearer_to_it_than_another_photo_is():
    images = photo(), photo().crop((0, 0, 400, 350)), photo("flower"), Image.new("L", (1, 1))
    whole, part, other, dot = (find_extractor("dinov2-small").extract(saved(image, "JPEG")) for image in images)
    assert np.linalg.norm(part - whole) < 0.6 * np.linalg.norm(other - whole)
    assert (dot.shape, dot.dtype, np.isfinite(dot).all()) == ((768,), np.float32, True)


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
        *(("PNG", mode) for mode in ("RGBA", "LA", "P", "1")),
        *(("TIFF", mode) for mode in ("RGB", "CMYK", "F", "I")),
        *((format, "RGB") for format in ("WEBP", "GIF", "BMP", "AVIF")),
    ],
)
def test_every_format_and_mode_gives_the_same_picture(format, mode):
    image = photo().reduce(4).convert(mode)
    assert gap(saved(image, format), image.convert("RGB")) < 4


@pytest.mark.parametrize(("format", "factor"), [("PNG", 257), ("TIFF", 257), ("TIFF", 16)])
def test_sixteen_bits_are_scaled_and_not_clipped(format, factor):
    grey = photo().convert("L")
    assert gap(saved(Image.fromarray(np.asarray(grey, np.uint16) * factor), format), grey) < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_is_turned_upright(format):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    file = saved((image := photo().reduce(4)).transpose(Image.Transpose.ROTATE_90), format, exif=exif)
    assert gap(file, image) < 4
    assert read_image(file, 80, square=False).size == (80, 54)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_data_costs_nothing():
    assert gap(saved(photo(), "JPEG", exif=b"Exif\0\0MM\0*garbage"), photo()) < 4


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_what_is_transparent_is_white(mode, options):
    assert pixels(saved(Image.new(mode, (9, 9)), **options), 4).min() == 255


def test_an_animation_is_known_by_its_first_frame():
    assert gap(saved(photo(), "GIF", save_all=True, append_images=[photo("flower")]), photo()) < 4


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = saved(Image.new("L", (1, 1))).getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(UnreadableMedia, match="more than 250,000,000 pixels"):
        pixels(io.BytesIO(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]), 8)


def test_other_files_are_refused_with_a_reason():
    for content in (b"", b"<svg/>", saved(photo().reduce(16), "EPS").getvalue()):
        with pytest.raises(UnreadableMedia, match="not a JPEG, PNG"):
            pixels(io.BytesIO(content), 8)
    with pytest.raises(UnreadableMedia, match="cannot be decoded"):
        pixels(io.BytesIO(saved(photo(), "JPEG").getvalue()[:5000]), 8)
