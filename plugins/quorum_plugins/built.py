"""A part of a model that is built once for a machine and loaded once for a process."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import ExtractorUnavailable, cache_dir
from label_studio_quorum.files import replacing

Loaded = TypeVar("Loaded")


class Built(Generic[Loaded]):
    """Kept as the file `name` in the cache. Nothing happens until the first `get`."""

    def __init__(self, name: str, build: Callable[[], bytes], load: Callable[[Path], Loaded]) -> None:
        self._name = name
        self._build = build
        self._load = load
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None

    def get(self) -> Loaded:
        with self._lock:
            if self._loaded is None:
                path = self._file()
                try:
                    self._loaded = self._load(path)
                except Exception as error:  # Neither ONNX Runtime's errors nor a tokenizer's share a base class.
                    fault = f"cannot load {path} ({error}); delete it, and it is built again"
                    raise ExtractorUnavailable(fault) from None
            return self._loaded

    def _file(self) -> Path:
        path = cache_dir() / "models" / self._name
        if not path.exists():
            content = self._build()
            try:
                with replacing(path) as file:
                    file.write(content)
            except QuorumError as error:
                raise ExtractorUnavailable(f"{error}, and name it in QUORUM_CACHE_DIR") from None
        return path
