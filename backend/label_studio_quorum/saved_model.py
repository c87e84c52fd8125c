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
from label_studio_quorum.features import Extractor, ExtractorUnavailable, choose_extractor
from label_studio_quorum.features.extractor import DEFAULT_BY_KIND
from label_studio_quorum.files import replacing
from label_studio_quorum.label_studio.label_config import MAX_LABELS
from label_studio_quorum.settings import Settings

FORMAT = "1"
"""It must change whenever the same arrays would give other answers, as with another kernel in `Projection`."""
MAX_BYTES = 256 * 2**20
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
    def of(cls, settings: Settings, kind: str | None) -> "Maker | None":
        name = settings.extractor_name(kind)
        if (extractor := choose_extractor(name, kind)) is None:
            return None
        return cls(name=name or DEFAULT_BY_KIND[extractor.kind], kind=extractor.kind, version=extractor.version)

    def extractor(self) -> Extractor:
        """The name only picks among those that are installed."""
        try:
            extractor = choose_extractor(self.name, self.kind)
        except ExtractorUnavailable:
            raise
        except QuorumError:
            extractor = None
        if extractor is None:
            raise QuorumError(f"the model needs the extractor {self.name!r} for {self.kind}; install its plugin")
        if extractor.version != self.version:
            raise QuorumError(
                f"the model was trained on the features of {self.version}, and this installation computes "
                f"{extractor.version}; save the model again, or use the release that saved it"
            )
        return extractor


class _Numbers(_Stored):
    span: float = Field(gt=0)
    tolerance: float = Field(ge=0)


class _Description(_Stored):
    labels: tuple[str, ...] = Field(min_length=2, max_length=MAX_LABELS + 1)
    numbers: _Numbers | None
    extractor: Maker | None


@dataclass(frozen=True)
class SavedModel:
    labels: tuple[str, ...]
    scale: Scale | None
    maker: Maker | None
    """None if the features came ready-made."""
    projection: Projection
    weights: FloatArray
    """Shape (rank, labels). With `offset`, from coordinates to log probabilities."""
    offset: FloatArray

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
    return SavedModel(snapshot.labels, scale, maker, model.embedding.projection, weights, offset)


def write_model(path: Path, model: SavedModel) -> None:
    numbers = _Numbers(span=model.scale.span, tolerance=model.scale.tolerance) if model.scale else None
    description = _Description(labels=model.labels, numbers=numbers, extractor=model.maker).model_dump_json()
    arrays = {**vars(model.projection), "weights": model.weights, "offset": model.offset}
    # safetensors writes an array's memory as it lies, whatever its order.
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {"quorum_format": FORMAT, "description": description, "checksum": _checksum(description, arrays)}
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
            if format != FORMAT:
                raise QuorumError(
                    f"{path} has format {format[:20]!r}, and this Quorum reads {FORMAT!r}; "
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
        **{"centre": (width,), "scale": (width,), "landmarks": (landmarks, width), "mean": (landmarks,)},
        **{"components": (landmarks, rank), "weights": (rank, len(labels)), "offset": (len(labels),)},
    }
    fits = all(array.shape == shapes[name] and np.isfinite(array).all() for name, array in arrays.items())
    if not (fits and width and 0 < rank <= landmarks <= MAX_LANDMARKS and len(set(labels)) == len(labels)):
        raise ValueError("the parts do not fit")
    scale = None
    if description.numbers:
        scale = Scale(np.array(labels, dtype=np.float64), description.numbers.span, description.numbers.tolerance)
        if not (np.isfinite(scale.values).all() and (np.diff(scale.values) > 0).all()):
            raise ValueError("not a scale")
    projection = Projection(**{field.name: arrays[field.name] for field in fields(Projection)})
    return SavedModel(labels, scale, description.extractor, projection, arrays["weights"], arrays["offset"])


def _checksum(description: str, arrays: _Arrays) -> str:
    """safetensors notices a file that was cut short, but not one whose bytes have changed."""
    checksum = zlib.crc32(description.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return f"{checksum:08x}"
