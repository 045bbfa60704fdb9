"""What a trace is in memory: columns, tracks, links, findings and edits."""
