"""Learning curves: the mean over several runs, and its picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from label_studio_quorum.core.arrays import FloatArray
from label_studio_quorum.files import replacing
from label_studio_quorum.replay.trial import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

POINTS = 50
PANEL_INCHES = (4.6, 3.6)
LINE_STYLES = ("-", "--", ":", "-.")
COLOURS = 10


@dataclass(frozen=True)
class MeanCurve:
    votes: FloatArray
    mean: FloatArray
    deviation: FloatArray


def mean_curve(curves: Sequence[Curve]) -> MeanCurve:
    """From where every run has a score to where the typical one ends. A run that ends sooner keeps its last score."""
    curves = [curve for curve in curves if len(curve.votes)]
    if not curves:
        return MeanCurve(np.empty(0), np.empty(0), np.empty(0))
    first, last = max(curve.votes[0] for curve in curves), np.mean([curve.votes[-1] for curve in curves])
    votes = np.unique(np.concatenate([curve.votes for curve in curves])).astype(np.float64)
    votes = np.append(votes[(votes >= first) & (votes < last)], max(first, last))
    if len(votes) > POINTS:
        votes = np.linspace(votes[0], votes[-1], POINTS)
    scores = np.array([np.interp(votes, curve.votes, curve.score) for curve in curves])
    return MeanCurve(votes, scores.mean(axis=0), scores.std(axis=0))


def panels(columns: int, rows: int = 1) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(columns * PANEL_INCHES[0], rows * PANEL_INCHES[1]), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def draw(axes: "Axes", title: str, measure: str, curves: Mapping[str, MeanCurve], error: bool = False) -> None:
    """Each mean as a line, within a band of one standard deviation. A share is in percent, and an `error` is not."""
    lines = []
    factor, unit = (1, "") if error else (100, " (%)")
    for number, curve in enumerate(curves.values()):
        mean, deviation, colour = factor * curve.mean, factor * curve.deviation, f"C{number % COLOURS}"
        style = LINE_STYLES[number // COLOURS % len(LINE_STYLES)]
        lines += axes.plot(
            curve.votes, mean, color=colour, linestyle=style, marker="o", markevery=[-1] * bool(len(mean))
        )
        axes.fill_between(curve.votes, mean - deviation, mean + deviation, color=colour, alpha=0.1, linewidth=0)
    axes.set(title=title, xlabel="Human votes", ylabel=measure + unit)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, curves, fontsize="small", loc="upper right" if error else "lower right").get_texts():
        text.set_parse_math(False)


def save(figure: "Figure", path: Path) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.removeprefix("."), dpi=80)
