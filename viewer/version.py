"""The one version number, read by the wheel, the installers and the About box."""

__version__ = "0.4.1"
