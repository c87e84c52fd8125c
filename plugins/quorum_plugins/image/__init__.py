"""Extractors for images."""
