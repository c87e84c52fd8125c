"""From the mirror to the core and back: arrays, models and a decision for each question."""
