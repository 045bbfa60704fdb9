"""What the window shows, and where. It uses no Qt, so it is tested without a window."""
