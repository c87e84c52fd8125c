"""What every text extractor is given: a file of plain text in UTF-8."""

from typing import BinaryIO

from label_studio_quorum.features import UnreadableMedia

MAX_BYTES = 20_000
"""A longer text is known by its beginning."""


def read_text(file: BinaryIO) -> str:
    if text := file.read(MAX_BYTES).decode("utf-8-sig", errors="ignore").strip():
        return text
    raise UnreadableMedia("its text is empty")
