"""The place for files that can be made again."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """`QUORUM_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("QUORUM_CACHE_DIR") or platformdirs.user_cache_path("quorum")).expanduser()
