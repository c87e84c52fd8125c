"""Images for tests."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

SHAPES = ("ring", "cross")


@cache
def photo(name="china"):
    return Image.fromarray(load_sample_image(f"{name}.jpg"))


def drawing(shape, seed):
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (96, 64), tuple(rng.integers(160, 256, 3)))
    (left, top), side, ink = rng.integers(2, 20, 2), rng.integers(30, 44), tuple(rng.integers(0, 90, 3))
    pen = ImageDraw.Draw(image)
    if shape == "ring":
        pen.ellipse((left, top, left + side, top + side), outline=ink, width=5)
    else:
        pen.line((left, top, left + side, top + side), ink, 5)
        pen.line((left + side, top, left, top + side), ink, 5)
    return image


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    file.seek(0)
    return file
