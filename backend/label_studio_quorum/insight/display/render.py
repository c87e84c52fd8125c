"""The template environment, and how numbers and times are written."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from label_studio_quorum.insight.display.charts import learning_chart, trust_chart
from label_studio_quorum.insight.people import MATRIX_LABELS

FOLDER = Path(__file__).parent
STYLESHEET = FOLDER / "style.css"


def environment(*folders: Path) -> Environment:
    """With the shared templates, and any others in `folders`. Everything that they print is escaped."""
    templates = Environment(
        loader=FileSystemLoader([*folders, FOLDER / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=number, counted=counted, percent=percent, duration=duration, when=when)
    templates.globals.update(learning_chart=learning_chart, trust_chart=trust_chart, MATRIX_LABELS=MATRIX_LABELS)
    return templates


def number(value: float, digits: int | None = None) -> str:
    """An estimate is rounded to so many significant `digits`."""
    return f"{float(f'{value:.{digits}g}') if digits else value:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float, decimals: int = 0) -> str:
    """Rounding never turns nearly all into all, nor a few into none."""
    least = 10.0 ** -(decimals + 2)
    if 0 < share <= least / 2:
        return f"<{least:.{decimals}%}"
    return f">{1 - least:.{decimals}%}" if 1 - least / 2 <= share < 1 else f"{share:.{decimals}%}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


def when(time: float) -> Markup:
    """In UTC. The dashboard's script rewrites it for the reader's time zone."""
    at = datetime.fromtimestamp(time, UTC)
    return Markup('<time datetime="{}">{}</time>').format(f"{at:%Y-%m-%dT%H:%M:%SZ}", f"{at:%d %b %Y, %H:%M} UTC")
