"""Extractors for text."""
