"""Audio: decoding, and the default extractor."""
