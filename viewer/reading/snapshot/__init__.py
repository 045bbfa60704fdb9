"""Reads memory snapshots."""
