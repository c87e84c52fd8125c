"""Features of files and texts on this machine, on every core."""

import hashlib
import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from label_studio_quorum.core.arrays import FeatureArray
from label_studio_quorum.errors import QuorumError
from label_studio_quorum.features import Extractor, UnreadableMedia, cache_dir
from label_studio_quorum.features.extractor import fault_in
from label_studio_quorum.features.text import Text
from label_studio_quorum.files import replacing

# Beyond this, threads only wait for each other to decode.
MAX_THREADS = 8

Progress = Callable[[int, int], None]
Source = Path | Text | tuple[Path, ...] | None
"""Several files give the mean of their vectors."""


@dataclass(frozen=True)
class Extracted:
    rows: FeatureArray
    """Shape (files, dimensions), with no dimensions if no file could be read. An unreadable file's row is NaN."""
    problems: dict[int, str]
    """Why, for each such row."""


def extract_files(extractor: Extractor, files: Sequence[Source], progress: Progress) -> Extracted:
    return _fill(np.empty((len(files), 0), np.float32), range(len(files)), extractor, files, progress)


def extract_files_once(extractor: Extractor, files: Sequence[Source], progress: Progress) -> Extracted:
    """The same, from the cache if no file has changed. Those that could not be read are tried again."""
    key = hashlib.sha256(ascii([extractor.version, *map(_fingerprint, files)]).encode()).hexdigest()
    path = cache_dir() / "features" / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        rows = np.load(path)
        return _fill(rows, np.flatnonzero(np.isnan(rows[:, 0])).tolist(), extractor, files, progress)
    extracted = extract_files(extractor, files, progress)
    if extracted.rows.size:
        # A cache that cannot be written costs only time.
        with suppress(QuorumError), replacing(path) as file:
            np.save(file, extracted.rows)
    return extracted


def _fill(
    rows: FeatureArray, wanted: Sequence[int], extractor: Extractor, files: Sequence[Source], progress: Progress
) -> Extracted:
    if wanted:
        extractor.prepare()
    problems = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for done, result in enumerate(pool.map(lambda row: _vector_or_problem(extractor, files[row]), wanted)):
            if not (isinstance(result, str) or rows.size):
                rows = np.full((len(files), len(result)), np.nan, np.float32)
            if fault := result if isinstance(result, str) else fault_in(result, rows.shape[1]):
                problems[wanted[done]] = fault
            else:
                rows[wanted[done]] = result
            progress(done + 1, len(wanted))
    progress(len(files), len(files))
    return Extracted(rows, problems)


def _vector_or_problem(extractor: Extractor, source: Source) -> FeatureArray | str:
    if not source:
        return "it names no file"
    if isinstance(source, tuple):
        results = [_vector_or_problem(extractor, file) for file in source]
        problems = [result for result in results if isinstance(result, str)]
        return problems[0] if problems else np.array(results).mean(axis=0)
    try:
        if isinstance(source, Text):
            return extractor.extract(io.BytesIO(source.form.words(source.stored)))
        # Opening a pipe would wait for ever.
        if not source.is_file():
            return f"there is no file {source}"
        with source.open("rb") as file:
            return extractor.extract(file)
    except OSError as error:
        return f"{source}: {error.strerror}"
    except UnreadableMedia as error:
        return f"{source}: {error}" if isinstance(source, Path) else str(error)


def _fingerprint(source: Source) -> tuple[str, int, int] | str | None:
    if isinstance(source, Text):
        return hashlib.sha256(ascii(source).encode()).hexdigest()
    if isinstance(source, Path):
        with suppress(OSError, ValueError):
            status = source.stat()
            return str(source.resolve()), status.st_size, status.st_mtime_ns
    return None
