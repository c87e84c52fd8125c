"""Peak memory of `quorum features` as the work grows: python benchmarks/memory.py DATA_DIR...

A folder's tasks are repeated up to each count. A folder of audio also stands for one file of three hours.
"""

import csv
import tempfile
import wave
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import typer
from extractors import QUORUM, cost

from label_studio_quorum.datasets.folder import read_tasks
from label_studio_quorum.features.folders import readers_for
from label_studio_quorum.settings import Settings

COUNTS = 1000, 10_000
RATE = 16_000


def main(data_dirs: list[Path]) -> None:
    print("| Work | CPU time | Peak memory | Of that, the vectors |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path in data_dirs:
            folder = read_tasks(path)
            shown = readers_for(folder, Settings()).chosen[0].input
            cells = [row["text"] for row in folder.data] if shown.text else [file.resolve() for file in folder.files]
            for count in COUNTS:
                measure(f"{count:,} tasks of {path.name}", scratch, shown.name, islice(cycle(cells), count))
            if shown.kind == "audio":
                measure("One file of three hours", scratch, "file", [noise(scratch / "long.wav", minutes=180)])


def measure(title, scratch, column, cells):
    with (scratch / "tasks.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("task", column), *enumerate(cells)])
    cpu, _, megabytes = cost([*QUORUM, scratch, "--out", out := scratch / "out.npy"])
    print(f"| {title} | {cpu:.0f} s | {megabytes:,.0f} MB | {out.stat().st_size / 2**20:.0f} MB |", flush=True)


def noise(path, minutes):
    rng = np.random.default_rng(0)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for _ in range(minutes):
            file.writeframes(rng.integers(-3000, 3000, 60 * RATE, np.int16).tobytes())
    return path


if __name__ == "__main__":
    typer.run(main)
