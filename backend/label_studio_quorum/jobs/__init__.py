"""Keeping each project in step: read what changed, decide, and write the differences."""
