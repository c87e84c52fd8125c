"""Quorum: a Label Studio ML backend that gets a project labelled with the fewest human votes."""
