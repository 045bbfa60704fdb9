"""What any program needs. Nothing here knows what a trace is."""
