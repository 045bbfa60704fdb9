"""Tracemend: open, check and repair PyTorch profiler traces and memory snapshots.

What this module exports is the public API; see docs/commands.md.
"""

from viewer.api import Document, open
from viewer.base.errors import TracemendError
from viewer.core.document import Finding
from viewer.version import __version__

__all__ = ["Document", "Finding", "TracemendError", "__version__", "open"]
