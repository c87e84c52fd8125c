"""Running any ONNX model on a waveform, on tokens or on pixels, and pooling what it gives."""

import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.features import ExtractorUnavailable, UnreadableMedia
from label_studio_quorum.features.vectors import MAX_WIDTH
from quorum_plugins.runtime import open_session
from quorum_plugins.text.reading import read_text

Feed = tuple[dict[str, NDArray[Any]], int]
"""The inputs of one run, and its weight in the mean of all runs."""


@dataclass(frozen=True)
class Loaded:
    session: Any
    output: str
    tokenizer: Any

    @property
    def first(self) -> Any:
        return self.session.get_inputs()[0]

    @property
    def channels_last(self) -> bool:
        return self.first.shape[-1] in (1, 3)


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    path: Path
    output: str | None = None


class AudioModel(_Model):
    kind: Literal["audio"]
    rate: int = Field(16_000, ge=1000, le=192_000)
    seconds: float = Field(10, ge=1, le=120)

    def feeds(self, loaded: Loaded, file: BinaryIO) -> Iterator[Feed]:
        from quorum_plugins.audio.decode import mono_windows

        fixed = _fixed(loaded.first.shape[-1])
        for samples in mono_windows(file, self.rate, fixed or round(self.seconds * self.rate)):
            # The end of a clip may be shorter than the model's first layer.
            padded = np.pad(samples, (0, max(0, (fixed or self.rate // 2) - len(samples))))
            yield {loaded.first.name: padded}, len(samples)


class ImageModel(_Model):
    kind: Literal["image"]
    size: int = Field(224, ge=1, le=4096)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)

    def feeds(self, loaded: Loaded, file: BinaryIO) -> Iterator[Feed]:
        from quorum_plugins.image.decode import read_image

        shape = loaded.first.shape[-3:]
        height, width, channels = shape if loaded.channels_last else (*shape[1:], shape[0])
        size = _fixed(width) or self.size, _fixed(height) or self.size
        values: NDArray[Any] = np.asarray(read_image(file, max(size)).resize(size), np.float32)
        if loaded.first.type != "tensor(uint8)":
            values = (values / 255 - self.mean) / self.std
        values = values.mean(axis=2, keepdims=True) if channels == 1 else values
        yield {loaded.first.name: values if loaded.channels_last else values.transpose(2, 0, 1)}, 1


class TextModel(_Model):
    kind: Literal["text"]
    tokenizer: Path | None = None
    tokens: int = Field(256, ge=4, le=32_768)
    pooling: Literal["mean", "first"] = "mean"

    def feeds(self, loaded: Loaded, file: BinaryIO) -> Iterator[Feed]:
        encoded = loaded.tokenizer.encode(read_text(file))
        known = {"attention_mask": encoded.attention_mask, "token_type_ids": encoded.type_ids}
        known["position_ids"] = list(range(len(encoded.ids)))
        yield {one.name: np.array(known.get(one.name, encoded.ids)) for one in loaded.session.get_inputs()}, 1


class OnnxExtractor:
    def __init__(self, name: str, model: AudioModel | ImageModel | TextModel, folder: Path) -> None:
        self.kind = model.kind
        self._name = f"onnx:{name}"
        self._model = model
        self._path = folder / model.path.expanduser()
        self._tokenizer = None
        if isinstance(model, TextModel):
            self._tokenizer = folder / (model.tokenizer or self._path.with_name("tokenizer.json")).expanduser()
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None

    @property
    def version(self) -> str:
        """From the files' content, so that a model that is replaced never meets the vectors of the old one."""
        return f"{self._name}-{self._digest if isinstance(self._digest, str) else 'unreadable'}"

    @cached_property
    def _digest(self) -> str | OSError:
        """A fault is kept for `prepare`, so that a project goes on without the model."""
        digest = hashlib.sha256(self._model.model_dump_json(exclude={"path", "tokenizer"}).encode())
        # A large model keeps its weights beside it.
        beside = [self._path.with_name(self._path.name + ending) for ending in ("_data", ".data")]
        for path in filter(None, [self._path, self._tokenizer, *filter(Path.exists, beside)]):
            try:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                return error
        return digest.hexdigest()[:16]

    def prepare(self) -> None:
        self._load()

    def extract(self, file: BinaryIO) -> FeatureArray:
        loaded, total, weights = self._load(), np.zeros(()), 0
        for feed, weight in self._model.feeds(loaded, file):
            total, weights = total + weight * self._pooled(loaded, feed), weights + weight
        if not np.isfinite(vector := np.asarray(total / weights, np.float32)).all():
            raise UnreadableMedia(f"{self._name} gives it values that are not finite; check the file and the model")
        return vector

    def _load(self) -> Loaded:
        if isinstance(fault := self._digest, OSError):
            raise self._unavailable(f"cannot read {fault.filename} ({fault.strerror})")
        with self._lock:
            if self._loaded is None:
                try:
                    session = open_session(self._path)
                    tokenizer = self._open_tokenizer(session)
                except Exception as error:  # Neither ONNX Runtime's errors nor a tokenizer's share a base class.
                    raise self._unavailable(f"cannot load it ({error!s:.300})") from None
                outputs = [output.name for output in session.get_outputs()]
                if (output := self._model.output or outputs[0]) not in outputs:
                    raise self._unavailable(f"its outputs are {', '.join(outputs)}, and not {output}")
                loaded = Loaded(session, output, tokenizer)
                if self.kind == "image" and len(loaded.first.shape) < 3:
                    raise self._unavailable(f"its input has shape {loaded.first.shape}, which is not an image's")
                self._loaded = loaded
            return self._loaded

    def _open_tokenizer(self, session: Any) -> Any:
        if not isinstance(self._model, TextModel):
            return None
        from tokenizers import Tokenizer

        tokenizer, fixed = Tokenizer.from_file(str(self._tokenizer)), _fixed(session.get_inputs()[0].shape[-1])
        tokenizer.enable_truncation(fixed or self._model.tokens)
        tokenizer.enable_padding(**{**(tokenizer.padding or {}), "length": fixed, "pad_to_multiple_of": None})
        return tokenizer

    def _pooled(self, loaded: Loaded, feed: dict[str, NDArray[Any]]) -> NDArray[np.float64]:
        """The output's mean over its tokens, its time or its area."""
        inputs = {one.name: one for one in loaded.session.get_inputs()}
        try:
            shaped = {
                name: np.array(values, _dtype(inputs[name].type), ndmin=len(inputs[name].shape))
                for name, values in feed.items()
            }
            output = np.asarray(loaded.session.run([loaded.output], shaped)[0], np.float64)
        except Exception as error:
            raise UnreadableMedia(f"{self._name} fails on it ({error!s:.300}); check how it is registered") from None
        output = output[0] if output.ndim > 1 and len(output) == 1 else np.atleast_1d(output)
        if isinstance(self._model, TextModel) and output.ndim == 2:
            kept = feed.get("attention_mask", np.ones(len(output))) > 0
            output = output[:1] if self._model.pooling == "first" else output[kept]
        if output.ndim == 3 and self.kind == "image" and not loaded.channels_last:
            output = np.moveaxis(output, 0, -1)
        if output.shape[-1] > MAX_WIDTH:
            raise self._unavailable(f"its output {loaded.output} has more than {MAX_WIDTH:,} values")
        return np.asarray(output.reshape(-1, output.shape[-1]).mean(axis=0))

    def _unavailable(self, fault: str) -> ExtractorUnavailable:
        return ExtractorUnavailable(f"{self._name}: {fault}; correct its entry in QUORUM_ONNX_MODELS, and restart")


def _dtype(tensor: str) -> str:
    """From a name such as `tensor(int64)`."""
    name = tensor.removeprefix("tensor(").removesuffix(")")
    return "float32" if name == "float" else name


def _fixed(size: object) -> int | None:
    """A dimension that may vary has a name in place of a number."""
    return size if isinstance(size, int) and size > 0 else None
