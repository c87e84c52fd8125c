"""All that knows Label Studio: its API, label configs, reading, writing and media."""
