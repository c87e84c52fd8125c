"""Turning media into vectors: what an extractor is, and how one is found. Extractors live in plugins."""

from label_studio_quorum.features.cache import cache_dir
from label_studio_quorum.features.extractor import (
    Extractor,
    ExtractorUnavailable,
    MediaUnavailable,
    UnreadableMedia,
    find_extractor,
)

__all__ = ["Extractor", "ExtractorUnavailable", "MediaUnavailable", "UnreadableMedia", "cache_dir", "find_extractor"]
