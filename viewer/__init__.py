"""Tracemend: open, check and repair PyTorch profiler traces and memory snapshots.

What this module exports is the public API; see docs/commands.md.
"""

from viewer.document import Document, Finding, open
from viewer.model.errors import TracemendError
from viewer.version import __version__

__all__ = ["Document", "Finding", "TracemendError", "__version__", "open"]
