"""Compare audio extractors by accuracy and CPU time: python benchmarks/features.py DATA_DIR...

Each folder needs audio, a truth.csv and at least five groups. It needs the `opensmile` extra.
"""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import read_folder
from label_studio_quorum.features import find_extractor
from quorum_plugins.audio.acoustic.sets import avec, is09
from quorum_plugins.audio.decode import mono_windows
from quorum_plugins.audio.pieces import PIECE, RATE

PEER = "opensmile:IS09"
NAMES = ("is09", PEER, "avec", "whisper-tiny")
# Extractors take turns on this many clips, so that other load on the machine falls on all of them alike.
TURN = 50


def main(data_dirs: list[Path]) -> None:
    with threadpool_limits(1):
        for data_dir in data_dirs:
            compare(data_dir)


def compare(data_dir):
    folder = read_folder(data_dir)
    known = np.flatnonzero(folder.truth.label != NO_LABEL)
    rows, from_files, from_samples, audio_seconds = measure(np.array(folder.files)[known])
    print(f"\n{data_dir.name}: {len(known):,} clips, {audio_seconds / 3600:.1f} hours\n")
    print("| Extractor | Values | UAR | CPU time from files | CPU time on decoded audio |\n|---|---|---|---|---|")
    for name in NAMES:
        score = uar(rows[name], folder.truth.label[known], np.array(folder.groups)[known])
        times = " | ".join(
            f"{seconds[name]:.1f} s" if name in seconds else "" for seconds in (from_files, from_samples)
        )
        print(f"| `{name}` | {len(rows[name][0]):,} | {100 * score:.1f} | {times} |")
    print(
        f"\nis09 is {from_files[PEER] / from_files['is09']:.1f} times as fast as {PEER} from files, "
        f"and {from_samples[PEER] / from_samples['is09']:.1f} times on decoded audio."
    )


def measure(files):
    """Each extractor's vectors, its CPU seconds from files and from decoded samples, and the audio's seconds."""
    extractors = {name: find_extractor(name) for name in NAMES}
    describers = {"is09": is09, "avec": avec, PEER: extractors[PEER].describe}
    for extractor in extractors.values():
        # Imports and loading stay off the clock.
        extractor.prepare()
        vector(extractor, files[0])
    rows, from_files, from_samples, audio_seconds = {name: [] for name in NAMES}, Counter(), Counter(), 0
    for start in range(0, len(files), TURN):
        turn = files[start : start + TURN]
        for name, extractor in extractors.items():
            began = time.process_time()
            rows[name] += [vector(extractor, path) for path in turn]
            from_files[name] += time.process_time() - began
        pieces = [piece for path in turn for piece in decoded(path)]
        audio_seconds += sum(map(len, pieces)) / RATE
        for name, describe in describers.items():
            began = time.process_time()
            for piece in pieces:
                describe(piece)
            from_samples[name] += time.process_time() - began
    return rows, from_files, from_samples, audio_seconds


def vector(extractor, path):
    with path.open("rb") as file:
        return extractor.extract(file)


def decoded(path):
    with path.open("rb") as file:
        return list(mono_windows(file, RATE, PIECE))


def uar(rows, labels, groups):
    """With the linear SVM of Hantke et al., over five folds that share no group."""
    model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=0.1))
    folds = {"cv": GroupKFold(5), "groups": groups, "scoring": "balanced_accuracy"}
    return cross_val_score(model, np.array(rows), labels, **folds).mean()


if __name__ == "__main__":
    typer.run(main)
