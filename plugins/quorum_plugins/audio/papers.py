"""The extractors `is09` and `avec`. Their arithmetic is in `acoustic`, which is imported only when it is needed."""

from typing import BinaryIO

from label_studio_quorum.core.arrays import FeatureArray
from quorum_plugins.audio.pieces import mean_over_pieces


class Is09:
    """Gives 384 numbers."""

    kind = "audio"
    version = "is09-1"

    def prepare(self) -> None:
        """There is nothing to load."""

    def extract(self, file: BinaryIO) -> FeatureArray:
        from quorum_plugins.audio.acoustic.sets import is09

        return mean_over_pieces(file, is09)


class Avec:
    """Gives 1,841 numbers."""

    kind = "audio"
    version = "avec-1"

    def prepare(self) -> None:
        """There is nothing to load."""

    def extract(self, file: BinaryIO) -> FeatureArray:
        from quorum_plugins.audio.acoustic.sets import avec

        return mean_over_pieces(file, avec)
