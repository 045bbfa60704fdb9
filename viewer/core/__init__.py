"""The middle layer. The window, the commands and the Python API reach files only through it."""
