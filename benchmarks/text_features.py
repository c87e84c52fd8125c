"""Time `quorum features` beside sentence-transformers: python benchmarks/text_features.py DATA_DIR PEER_PYTHON

The folder needs texts and a truth.csv. PEER_PYTHON is the interpreter of an environment with sentence-transformers.
Each contender is a whole process, from tasks.csv to a .npy file. Run it twice if the models are not yet downloaded.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.replay.folder import read_folder
from quorum_plugins.text.minilm import MODEL

FEW_LABELS = 200
PEER = """
import csv, sys, numpy, sentence_transformers
model, folder, out = sys.argv[1:]
with open(f"{folder}/tasks.csv", encoding="utf-8-sig", newline="") as file:
    texts = [row["text"] for row in csv.DictReader(file)]
numpy.save(out, sentence_transformers.SentenceTransformer(model, device="cpu").encode(texts))
"""


def main(data_dir: Path, peer_python: Path) -> None:
    quorum = [sys.executable, "-m", "label_studio_quorum", "features", data_dir, "--set"]
    commands = {
        "`minilm`": [*quorum, "features=minilm", "--out"],
        "sentence-transformers": [peer_python, "-c", PEER, MODEL.repository, data_dir],
        "`tfidf`": [*quorum, "features=tfidf", "--out"],
    }
    labels = read_folder(data_dir).truth.label
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so nothing is scored until all have run.
        files = {name: Path(folder, f"{number}.npy") for number, name in enumerate(commands)}
        costs = {name: cost([*command, files[name]]) for name, command in commands.items()}
        rows = {name: np.load(file) for name, file in files.items()}

    print(
        f"| | Values | CPU time | On the clock | Peak memory | Accuracy, {FEW_LABELS} labels | Accuracy, five folds |"
    )
    print("|---" * 7 + "|")
    for name, (cpu, clock, megabytes) in costs.items():
        few, many = accuracies(rows[name], labels)
        spent = f"{cpu:.0f} s | {clock:.0f} s | {megabytes:,.0f} MB"
        print(f"| {name} | {rows[name].shape[1]:,} | {spent} | {100 * few:.1f} | {100 * many:.1f} |")
    theirs = rows["sentence-transformers"]
    ours = rows["`minilm`"][:, -theirs.shape[1] :]
    cosine = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"\nCosine of the last layer with the peer's: mean {np.nanmean(cosine):.3f}, least {np.nanmin(cosine):.3f}.")


def cost(command):
    """CPU seconds, seconds on the clock, and peak megabytes as Linux counts them."""
    began = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1024


def accuracies(rows, labels):
    """Of a ridge classifier that picks its own penalty: from few labels, and over five folds."""
    known = (labels != NO_LABEL) & np.isfinite(rows).all(axis=1)
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(1, 5, 9)))
    splits = StratifiedShuffleSplit(20, train_size=FEW_LABELS, random_state=0), StratifiedKFold(5)
    return [cross_val_score(model, rows[known], labels[known], cv=split).mean() for split in splits]


if __name__ == "__main__":
    typer.run(main)
