"""An image as a browser shows it, whatever way it was saved."""

import threading
from contextlib import nullcontext, suppress
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.features import UnreadableMedia

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF")
"""Pillow knows more, but hands some to other programs, such as EPS to Ghostscript."""
MAX_PIXELS = 250_000_000
"""A phone's largest photos have 200 million."""
LARGE_PIXELS = 30_000_000

# Pillow checks this wherever a header tells it a size, but only warns up to twice as many.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# One at a time, or memory would grow with the number of cores.
_large = threading.Lock()


def read_image(file: BinaryIO, side: int, *, square: bool = True) -> Image.Image:
    """The first frame: upright, in RGB, and on white. Stretched to a square, or else shrunk to fit in one."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # A JPEG can be decoded at a fraction of its size, in a fraction of the time.
            image.draft(None, (2 * side, 2 * side) if square else (side, side))
            with _large if image.width * image.height > LARGE_PIXELS else nullcontext():
                small = _shrunk(image, side, square)
    except Image.DecompressionBombError:
        raise UnreadableMedia(f"the image has more than {MAX_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise UnreadableMedia("it is not a JPEG, PNG, WebP, GIF, TIFF, BMP or AVIF image; convert it") from None
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise UnreadableMedia(f"the image cannot be decoded ({error!s:.200}); save it again") from None
    # Cameras write all sorts of broken EXIF data, which must not cost the picture.
    with suppress(Exception):
        ImageOps.exif_transpose(small, in_place=True)
    if small.mode == "RGBA":
        small = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
    return small.convert("RGB")


def pixels(file: BinaryIO, side: int) -> FeatureArray:
    """Shape (side, side, 3), from 0 to 255."""
    return np.asarray(read_image(file, side), np.float32)


def _shrunk(image: Image.Image, side: int, square: bool) -> Image.Image:
    # Loading turns a TIFF upright, which may swap its sides.
    image.load()
    factor = min(1, side / max(image.size))
    size = (side, side) if square else (max(1, round(image.width * factor)), max(1, round(image.height * factor)))
    if image.mode[0] in "IF":
        return _in_eight_bits(image.convert("F"), size)
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)


def _in_eight_bits(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Scanners fill 12 or 14 of their 16 bits, so the brightest pixel tells the range. Converting would clip at 255."""
    values = np.nan_to_num(np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float64), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    full = 2 ** np.ceil(np.log2(max(values.max(), 1e-30)))
    grey = Image.fromarray(np.rint(values * (256 / full)).clip(0, 255).astype(np.uint8))
    grey.info = image.info
    return grey
