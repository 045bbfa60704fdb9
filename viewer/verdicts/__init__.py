"""Answers in sentences: why a run is slow, why memory ran out, and what changed."""
