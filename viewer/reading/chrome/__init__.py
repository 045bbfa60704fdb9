"""Reads JSON traces in the Chrome format, however damaged."""
