"""How a text is written, whatever it is about: a start for questions such as "formal or casual?"."""

import unicodedata
from collections import Counter
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from label_studio_quorum.features import UnreadableMedia

# Unicode's categories for capitals, small letters, digits, spaces, punctuation, currency signs and emoji.
CATEGORIES = ("Lu", "Ll", "Nd", "Zs", "Po", "Sc", "So")
MAX_BYTES = 20_000


class WritingStyle:
    kind = "text"
    # Vectors are cached under this, so change it whenever they would change.
    version = "writing-style-1"

    def prepare(self) -> None:
        """An extractor with weights loads them here. This one has none."""

    def extract(self, file: BinaryIO) -> NDArray[np.float32]:
        # The limit may cut the last character in two.
        text = file.read(MAX_BYTES).decode(errors="ignore")
        if not (words := text.split()):
            raise UnreadableMedia("its text is empty")
        counts = Counter(map(unicodedata.category, text))
        shares = [counts[category] / len(text) for category in CATEGORIES]
        return np.array([*shares, np.log(len(words)), np.log(len(text) / len(words))], np.float32)
