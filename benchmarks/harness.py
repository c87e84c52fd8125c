"""What the benchmarks through replay share: a store of finished runs, processes, verdicts and tables."""

import hashlib
from functools import cache
from pathlib import Path

import joblib
import numpy as np
from rich.console import Console
from rich.progress import track

import label_studio_quorum
from label_studio_quorum.files import replacing

DECIDES_A_RUN = ("core/**/*.py", "settings.py", "replay/loop.py", "replay/answers.py", "replay/crowd.py")


@cache
def source_hash(*scripts):
    """Part of the name under which Quorum's runs are kept, so that they are made anew when its code changes."""
    package = Path(label_studio_quorum.__file__).parent
    files = [file for pattern in DECIDES_A_RUN for file in sorted(package.glob(pattern))] + list(map(Path, scripts))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:10]


def keep(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        joblib.dump(value, file, compress=3)


def kept(path, compute, *arguments):
    if not path.exists():
        keep(path, compute(*arguments))
    return joblib.load(path)


def run_all(title, function, calls, jobs):
    """The results of `function` on each tuple of arguments, in order."""
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(jobs, return_as="generator")(joblib.delayed(function)(*call) for call in calls)
        return list(track(results, title, len(calls), console=Console(stderr=True), transient=True))


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan


def points(gaps):
    """The mean of one gap for each seed, in points, with its standard error."""
    return f"{100 * np.mean(gaps):+.1f}" + (f" ± {100 * standard_error(gaps):.1f}" if len(gaps) > 1 else "")


def verdict(gaps, allowed=0.0):
    """Whether the gaps, one for each seed, fall no more than `allowed` below zero."""
    short = -np.mean(gaps) - allowed
    if short <= 1e-9:
        return "met"
    return "within noise" if short <= 2 * standard_error(gaps) else met(False)


def met(holds):
    return "met" if holds else "**missed**"


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([f"### {title}", "", *(f"| {' | '.join(map(str, line))} |" for line in lines), ""])


def report(path, sections):
    path.write_text("\n".join(sections), encoding="utf-8")
    print("\n".join(sections))
