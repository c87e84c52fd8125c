"""The classifier apart from its project, and the file that holds it: arrays and a JSON description, never code."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from label_studio_quorum.core.arrays import FeatureArray, FloatArray, softmax
from label_studio_quorum.core.beliefs import HEDGE
from label_studio_quorum.core.embedding import Projection
from label_studio_quorum.core.learn import Model as DefaultModel
from label_studio_quorum.core.methods import Model, learn
from label_studio_quorum.core.scale import Scale, scale_of
from label_studio_quorum.core.snapshot import Snapshot
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import Extractor, find_extractor, vectors
from label_studio_quorum.features.joining import Joined, Part
from label_studio_quorum.features.readers import MAX_INPUTS, Reader, Readers
from label_studio_quorum.features.text import TextForm
from label_studio_quorum.files import replacing
from label_studio_quorum.label_studio.inputs import Input
from label_studio_quorum.label_studio.label_config import MAX_LABELS
from label_studio_quorum.settings import Settings

FORMAT, JOINED_FORMAT = "1", "2"
"""The second has `parts`. Both must change whenever the same arrays would give other answers, as with another kernel
in `Projection`."""
MAX_BYTES = 256 * 2**20
MAX_PART_WIDTH = 2**17
MAX_LANDMARKS = 10_000
"""Each clip is compared with each, so a small file could otherwise ask for any amount of memory."""

_Name = Annotated[str, Field(max_length=200, pattern=r"^\P{C}+$")]
_Arrays = Mapping[str, NDArray[Any]]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Maker(_Stored):
    """The extractor that made a model's features."""

    name: _Name
    kind: _Name
    version: _Name

    @classmethod
    def of(cls, readers: Readers | None) -> "Maker | None":
        """Of several, it names all. The features themselves then say how they were joined."""
        if readers is None:
            return None
        first = readers.chosen[0] if readers.chosen else None
        kind, version = (first.input.kind, first.version) if first else ("vector", vectors.VERSION)
        return cls.model_construct(name=readers.name, kind=kind, version=version)

    def extractor(self) -> Extractor:
        """The name only picks among those that are installed."""
        extractor = find_extractor(self.name)
        if extractor is None or extractor.kind != self.kind:
            raise QuorumError(f"the model needs the extractor {self.name!r} for {self.kind}; install its plugin")
        _require_version(self.version, extractor.version)
        return extractor


class _Numbers(_Stored):
    span: float = Field(gt=0)
    tolerance: float = Field(ge=0)


class _Description(_Stored):
    labels: tuple[str, ...] = Field(min_length=2, max_length=MAX_LABELS + 1)
    numbers: _Numbers | None
    extractor: Maker | None
    parts: tuple[Part, ...] = Field((), max_length=MAX_INPUTS + 1)


@dataclass(frozen=True)
class SavedModel:
    labels: tuple[str, ...]
    scale: Scale | None
    maker: Maker | None
    """None if the features came ready-made, or have `parts`."""
    projection: Projection
    weights: FloatArray
    """Shape (rank, labels). With `offset`, from coordinates to log probabilities."""
    offset: FloatArray
    parts: tuple[Part, ...] = ()
    """How the features were joined, unless they are one extractor's."""

    def readers(self) -> tuple[Reader, ...]:
        """One for each part, or the one extractor's. None for ready-made features."""
        if self.maker:
            shown = Input("text", "text", TextForm()) if self.maker.kind == "text" else Input(self.maker.kind, "file")
            return (Reader(shown, self.maker.name, self.maker.extractor()),)
        return tuple(map(_reader, self.parts))

    def distribution(self, rows: FeatureArray) -> FloatArray:
        """Shape (rows, labels)."""
        self.require_width(rows)
        return softmax(self.projection(rows) @ self.weights + self.offset)

    def require_width(self, rows: FeatureArray) -> None:
        if rows.shape[1] != len(self.projection.centre):
            raise QuorumError(
                f"the model takes {len(self.projection.centre):,} features, and these have {rows.shape[1]:,}; "
                "compute them as those that it was trained on"
            )


def detached(
    snapshot: Snapshot, settings: Settings, maker: Maker | None, model: Model | None = None
) -> SavedModel | None:
    """The default method's classifier, whatever the method. None until it has had enough votes and features."""
    if not isinstance(model, DefaultModel):
        model = learn(snapshot, settings.model_copy(update={"method": "quorum"}))
    assert isinstance(model, DefaultModel)
    if model.embedding is None or model.head is None:
        return None
    head, scale = model.head, scale_of(snapshot, settings)
    if scale:
        # A bell around a number has log probabilities that are linear in it. This finds the project's average bell.
        number = np.column_stack([head.held_out, np.ones(len(head.held_out))])
        slope, level = np.linalg.lstsq(number, model.before_votes[model.embedding.tasks])[0]
        weights, offset = head.weights * slope, head.offset * slope + level
    else:
        weights, offset = HEDGE * head.weights, HEDGE * head.offset
    parts = snapshot.features.parts if isinstance(snapshot.features, Joined) else ()
    maker = None if parts else maker
    return SavedModel(snapshot.labels, scale, maker, model.embedding.projection, weights, offset, parts)


def write_model(path: Path, model: SavedModel) -> None:
    numbers = _Numbers(span=model.scale.span, tolerance=model.scale.tolerance) if model.scale else None
    described = _Description(labels=model.labels, numbers=numbers, extractor=model.maker, parts=model.parts)
    format, description = JOINED_FORMAT if model.parts else FORMAT, described.model_dump_json(exclude_defaults=True)
    arrays = {**vars(model.projection), "weights": model.weights, "offset": model.offset}
    # safetensors writes an array's memory as it lies, whatever its order.
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {"quorum_format": format, "description": description, "checksum": _checksum(description, arrays)}
    with replacing(path) as file:
        file.write(save(arrays, metadata))


def read_model(path: Path) -> SavedModel:
    """The file is not trusted."""
    remedy = "save one with `quorum export PROJECT --model FILE` or `quorum replay`"
    try:
        if not path.is_file():
            raise QuorumError(f"there is no model file {path}; {remedy}")
        if path.stat().st_size > MAX_BYTES:
            raise QuorumError(f"{path} is larger than the {MAX_BYTES >> 20} MiB that a Quorum model may have; {remedy}")
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if (format := metadata.get("quorum_format")) is None:
                raise QuorumError(f"{path} is not a Quorum model; {remedy}")
            if format not in (FORMAT, JOINED_FORMAT):
                raise QuorumError(
                    f"{path} has format {format[:20]!r}, and this Quorum reads {FORMAT!r} and {JOINED_FORMAT!r}; "
                    "save the model again, or use the release that saved it"
                )
            names = [*(field.name for field in fields(Projection)), "weights", "offset"]
            if any(file.get_slice(name).get_dtype() not in ("F32", "F64") for name in names):
                raise ValueError("not floats")
            return _model(metadata, {name: file.get_tensor(name) for name in names})
    except OSError as error:
        raise QuorumError(f"cannot read {path} ({error.strerror or error}); check its permissions") from None
    except (SafetensorError, ValueError):
        raise QuorumError(f"{path} is damaged, or is not a Quorum model; copy it again, or {remedy}") from None


def _model(metadata: Mapping[str, str], arrays: _Arrays) -> SavedModel:
    """Raises `ValueError` unless the parts are whole and fit together."""
    text = metadata.get("description", "")
    if metadata.get("checksum") != _checksum(text, arrays):
        raise ValueError("changed since it was written")
    description = _Description.model_validate_json(text)
    labels, (landmarks, width), (rank, _) = description.labels, arrays["landmarks"].shape, arrays["weights"].shape
    shapes = {
        "centre": (width,),
        "scale": (width,),
        "landmarks": (landmarks, width),
        "mean": (landmarks,),
        "components": (landmarks, rank),
        "weights": (rank, len(labels)),
        "offset": (len(labels),),
    }
    fits = all(array.shape == shapes[name] and np.isfinite(array).all() for name, array in arrays.items())
    if not (fits and width and 0 < rank <= landmarks <= MAX_LANDMARKS and len(set(labels)) == len(labels)):
        raise ValueError("the parts do not fit")
    parts = description.parts
    if parts and (description.extractor or sum(part.taken for part in parts) != width or not all(map(_whole, parts))):
        raise ValueError("the inputs do not fit")
    scale = None
    if description.numbers:
        scale = Scale(np.array(labels, dtype=np.float64), description.numbers.span, description.numbers.tolerance)
        if not (np.isfinite(scale.values).all() and (np.diff(scale.values) > 0).all()):
            raise ValueError("not a scale")
    projection = Projection(**{field.name: arrays[field.name] for field in fields(Projection)})
    return SavedModel(labels, scale, description.extractor, projection, arrays["weights"], arrays["offset"], parts)


def _whole(part: Part) -> bool:
    cells = sum(column.width for column in part.columns)
    if not f"{part.name}{part.version}{part.input.kind}{part.input.name}".isprintable():
        return False
    return part.taken > 0 and 0 < part.width <= MAX_PART_WIDTH and cells == part.width * (part.input.kind == "table")


def _reader(part: Part) -> Reader:
    if part.input.kind not in ("table", "vector"):
        maker = Maker.model_construct(name=part.name, kind=str(part.input.kind), version=part.version)
        return Reader(part.input, part.name, maker.extractor())
    reader = Reader(part.input, part.name)
    _require_version(part.version, reader.version)
    return reader


def _require_version(saved: str, installed: str) -> None:
    if saved != installed:
        raise QuorumError(
            f"the model was trained on the features of {saved}, and this installation computes "
            f"{installed}; save the model again, or use the release that saved it"
        )


def _checksum(description: str, arrays: _Arrays) -> str:
    """safetensors notices a file that was cut short, but not one whose bytes have changed."""
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return f"{checksum:08x}"
