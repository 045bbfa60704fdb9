"""From source bytes and edits to a file."""
