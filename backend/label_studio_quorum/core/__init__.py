"""What to ask, whom to trust and when to stop: seeded functions over arrays, with no I/O."""
