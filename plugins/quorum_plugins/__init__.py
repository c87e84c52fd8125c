"""Feature extractors that ship with Quorum. They register through the `quorum.features` entry point group."""
