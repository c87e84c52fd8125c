"""Audio files with known labels, and a sample of them from a data folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from label_studio_quorum.core.arrays import IntArray
from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import read_folder
from label_studio_quorum.errors import QuorumError

AUDIO_SUFFIXES = (".flac", ".m4a", ".mp3", ".ogg", ".wav")


@dataclass(frozen=True)
class Clips:
    """`truth` is an index into `labels` for each file."""

    files: tuple[Path, ...]
    truth: IntArray
    labels: tuple[str, ...]


def read_clips(path: Path, count: int | None, seed: int) -> Clips:
    """Up to `count` of the clips that have a true label. They are shuffled, as folders are often sorted by label."""
    folder = read_folder(path)
    if folder.truth is None:
        raise QuorumError(f"{path} has no truth.csv, which the simulated team answers from; add one, with task,label")
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(folder.truth.label != NO_LABEL))[:count]
    listed, files = folder.files, []
    for task in chosen:
        file = listed[task]
        if file is None or file.suffix.lower() not in AUDIO_SUFFIXES or not file.is_file():
            raise QuorumError(
                f"task {folder.tasks[task][:60]!r} has no clip; in the file column of {path / 'tasks.csv'}, give the "
                f"path of a file that ends in one of {', '.join(AUDIO_SUFFIXES)}"
            )
        files.append(file)
    return Clips(tuple(files), folder.truth.label[chosen], folder.truth.labels)
