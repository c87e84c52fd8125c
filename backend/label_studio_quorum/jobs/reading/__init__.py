"""Bringing the mirror up to date with Label Studio."""
