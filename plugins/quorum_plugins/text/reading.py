"""What every text extractor is given: a file of plain text in UTF-8."""

import codecs
import unicodedata
from typing import BinaryIO

from label_studio_quorum.features import UnreadableMedia

MAX_BYTES = 20_000
"""A longer text is known by its beginning."""


def read_text(file: BinaryIO) -> str:
    try:
        # An incremental decoder holds back a character that the limit has cut in two.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(file.read(MAX_BYTES)).strip()
    except UnicodeDecodeError:
        raise UnreadableMedia("its text is not in UTF-8; save it as UTF-8") from None
    if text:
        return unicodedata.normalize("NFC", text)
    raise UnreadableMedia("its text is empty")
