"""Time `quorum features` beside the usual way: python benchmarks/extractors.py DATA_DIR... [--peer PYTHON]

A folder needs audio, texts or images, and a truth.csv. For audio, the peer is the `opensmile` extra. For texts and
images, PYTHON is the interpreter of an environment with sentence-transformers and Pillow. Each contender is a whole
process, from tasks.csv to a .npy file. Run it twice if the models are not yet downloaded.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GroupKFold, StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from label_studio_quorum.core.snapshot import NO_LABEL
from label_studio_quorum.datasets.folder import read_folder
from label_studio_quorum.features.folders import readers_for
from label_studio_quorum.settings import Settings
from quorum_plugins.image import dinov2
from quorum_plugins.text import minilm

FEW_LABELS = 200
QUORUM = [sys.executable, "-m", "label_studio_quorum", "features"]
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
TASKS = """
import csv, os, sys, numpy
model, folder, out = sys.argv[1:]
with open(f"{folder}/tasks.csv", encoding="utf-8-sig", newline="") as file:
    rows = list(csv.DictReader(file))
files = [f"{folder}/{row.get('file')}" for row in rows]
"""
OPENSMILE = """
import opensmile
cores = len(os.sched_getaffinity(0))
smile = opensmile.Smile(opensmile.FeatureSet[model], num_workers=cores, multiprocessing=cores > 1)
numpy.save(out, smile.process_files(files).to_numpy())
"""
SENTENCE_TRANSFORMERS = """
import sentence_transformers
numpy.save(out, sentence_transformers.SentenceTransformer(model, device="cpu").encode([row["text"] for row in rows]))
"""
# DINOv2 is pooled as its publisher's classifier pools it.
TRANSFORMERS = """
import torch, PIL.Image
from transformers import AutoImageProcessor, AutoModel
processor, network, vectors = AutoImageProcessor.from_pretrained(model), AutoModel.from_pretrained(model), []
for start in range(0, len(files), 16):
    images = [PIL.Image.open(file).convert("RGB") for file in files[start : start + 16]]
    with torch.inference_mode():
        hidden = network(**processor(images=images, return_tensors="pt")).last_hidden_state
    vectors.append(hidden.mean((2, 3)) if hidden.ndim == 4 else torch.cat([hidden[:, 0], hidden[:, 1:].mean(1)], 1))
numpy.save(out, torch.cat(vectors).numpy())
"""
OURS = {"audio": ["whisper-tiny"], "text": ["minilm", "tfidf"], "image": ["dinov2-small"]}
THEIRS = {
    "audio": {"openSMILE IS09": (OPENSMILE, "IS09")},
    "text": {"The same model in sentence-transformers": (SENTENCE_TRANSFORMERS, minilm.MODEL.repository)},
    "image": {
        "The same model in transformers": (TRANSFORMERS, dinov2.MODEL.repository),
        "ResNet-50 in transformers": (TRANSFORMERS, "microsoft/resnet-50"),
    },
}


def main(data_dirs: list[Path], peer: Path = Path(sys.executable)) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs = [(path, run(path, peer, Path(scratch, str(number)))) for number, path in enumerate(data_dirs)]
        for path, results in runs:
            folder = read_folder(path)
            print(f"\n{path.name}: {len(folder.tasks):,} tasks\n")
            print(f"| | Values | CPU time | On the clock | Peak memory | UAR, {FEW_LABELS} labels | UAR, five folds |")
            print("|---" * 7 + "|")
            for name, (file, (cpu, clock, megabytes)) in results.items():
                few, many = recalls(rows := np.load(file), folder)
                spent = f"{cpu:.0f} s | {clock:.0f} s | {megabytes:,.0f} MB"
                print(f"| {name} | {rows.shape[1]:,} | {spent} | {100 * few:.1f} | {100 * many:.1f} |")


def run(path, peer, scratch):
    kind = readers_for(read_folder(path), Settings()).chosen[0].input.kind
    commands = {f"`{name}`": [*QUORUM, path, "--set", f"features={name}", "--out"] for name in OURS[kind]}
    python = sys.executable if kind == "audio" else peer
    commands |= {name: [python, "-c", TASKS + code, model, path] for name, (code, model) in THEIRS[kind].items()}
    scratch.mkdir()
    files = {name: scratch / f"{number}.npy" for number, name in enumerate(commands)}
    return {name: (files[name], cost([*command, files[name]])) for name, command in commands.items()}


def cost(command):
    """CPU seconds, seconds on the clock, and peak megabytes as Linux counts them."""
    began = time.monotonic()
    cpu, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).split())
    return cpu, time.monotonic() - began, kilobytes / 1024


def recalls(rows, folder):
    """Of a ridge classifier that picks its own penalty: from few labels, and over five folds that share no group."""
    known = (folder.truth.label != NO_LABEL) & np.isfinite(rows).all(axis=1)
    rows, labels, groups = rows[known].astype(float), folder.truth.label[known], np.array(folder.groups)[known]
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(0, 5, 11)))
    few = StratifiedShuffleSplit(20, train_size=FEW_LABELS, random_state=0)
    five = list(GroupKFold(5).split(rows, labels, groups)) if len(set(groups)) >= 5 else StratifiedKFold(5)
    return [cross_val_score(model, rows, labels, cv=cv, scoring="balanced_accuracy").mean() for cv in (few, five)]


if __name__ == "__main__":
    typer.run(main)
