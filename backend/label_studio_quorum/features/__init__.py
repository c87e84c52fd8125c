"""Turning media into vectors: what an extractor is, and how one is chosen. Extractors live in plugins."""

from label_studio_quorum.features.cache import cache_dir
from label_studio_quorum.features.extractor import (
    Extractor,
    ExtractorUnavailable,
    MediaUnavailable,
    UnreadableMedia,
    choose_extractor,
)

__all__ = ["Extractor", "ExtractorUnavailable", "MediaUnavailable", "UnreadableMedia", "cache_dir", "choose_extractor"]
