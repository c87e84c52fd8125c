"""Where the marks of a line chart go. Places are percentages of the plot, so it stretches and its text does not."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from label_studio_quorum.insight.history import Learning, TrustPoint

Points = Sequence[tuple[float, float | None]]


@dataclass(frozen=True)
class Line:
    name: str
    style: str
    points: str
    """For an SVG polyline."""
    end: tuple[float, float]


@dataclass(frozen=True)
class Chart:
    """The vertical axis runs from 0 to 100."""

    ticks: tuple[tuple[float, int], ...]
    """Along the horizontal axis: a place and its value."""
    lines: tuple[Line, ...]
    band: str
    """For an SVG polygon."""


def learning_chart(learning: Learning) -> Chart:
    curve = [(votes, 100 * score) for votes, score in learning.curve]
    baseline = [(votes, 100 * learning.baseline) for votes in (0, curve[-1][0])]
    return _chart([("Always the commonest label", "baseline", baseline), ("The model", "main", curve)])


def trust_chart(history: Sequence[TrustPoint]) -> Chart:
    names = ("repeats", "controls", "agreement", "trust")
    lines = [(name.capitalize(), name, [(point.votes, getattr(point, name)) for point in history]) for name in names]
    band = [(point.votes, point.high) for point in history] + [(point.votes, point.low) for point in history[::-1]]
    return _chart(lines, band)


def _chart(lines: Sequence[tuple[str, str, Points]], band: Points = ()) -> Chart:
    most = max(x for _, _, points in lines for x, _ in points)
    step = _step(most)
    end = step * max(1, ceil(most / step))

    def placed(points: Points) -> list[tuple[float, float]]:
        return [(round(100 * x / end, 2), round(100 - y, 2)) for x, y in points if y is not None]

    def joined(places: list[tuple[float, float]]) -> str:
        return " ".join(f"{x},{y}" for x, y in places)

    return Chart(
        ticks=tuple((100 * value / end, value) for value in range(0, end + 1, step)),
        lines=tuple(Line(name, style, joined(at), at[-1]) for name, style, points in lines if (at := placed(points))),
        band=joined(placed(band)),
    )


def _step(most: float) -> int:
    """A round number that cuts the axis into at most five parts."""
    unit = int(10 ** floor(log10(max(most / 5, 1))))
    return next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= most)
