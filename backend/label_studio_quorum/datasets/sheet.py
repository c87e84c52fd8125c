"""Reading a CSV file as a spreadsheet saves it. Every cell stays text."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from label_studio_quorum.errors import QuorumError

MAX_ROWS_ABOVE_HEADER = 20
# The csv module's own limit of 131,072 is less than a long document.
MAX_CELL_CHARACTERS = 10_000_000

Row = tuple[int, dict[str, str]]
"""A line number, and that row's cells by column name in lower case."""


def read_rows(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    """The rows below the header, which is the first row that names the `needed` columns. Empty rows are left out."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    header, rows = _from_header(path, _text(path), needed)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise QuorumError(f"{path} has two columns named {twice[0]!r}; remove or rename one")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise QuorumError(
                f"{path}, line {line}: there are more cells than the header's {len(header)}; "
                "name every column, and put quotes round a value that holds the separator"
            )
        if cells[0].lower() == header[0] and [cell.lower() for cell in cells] == header:
            raise QuorumError(f"{path}, line {line}: the header is repeated; remove this line")
        if any(cells):
            cells += [""] * (len(header) - len(cells))
            yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise QuorumError(f"cannot read {path} ({error.strerror}); check its name and permissions") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise QuorumError(f"{path}, line {line}: the text is not UTF-8; save the file as CSV UTF-8") from None


def _from_header(path: Path, text: str, needed: Sequence[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    # Row by row, so that a text further down, such as "a job, task, or chore", cannot pass for the header.
    sources = {separator: io.StringIO(text) for separator in ",;\t"}
    # Under the wrong separator quotes look misplaced, so only the rows below the header are read strictly.
    readings = {separator: _cells(path, source, separator, above=0) for separator, source in sources.items()}
    for _ in range(MAX_ROWS_ABOVE_HEADER + 1):
        for separator, reading in readings.items():
            line, cells = next(reading, (0, []))
            header = [cell.lower() for cell in cells]
            if set(needed) <= set(header):
                return header, _cells(path, sources[separator], separator, above=line)
    raise QuorumError(
        f"{path} has no header that names {', '.join(needed)}; "
        f"start it with a line like {','.join(needed)}, and separate columns with commas, semicolons or tabs"
    )


def _cells(path: Path, source: io.StringIO, separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=above > 0)
    line = above
    try:
        for cells in reader:
            line = above + reader.line_num
            yield line, [cell.strip() for cell in cells] or [""]
    except csv.Error as error:
        raise QuorumError(f"{path}, line {line + 1}: {error}; check the quotes on this line") from None
