"""The timeline. Drawing costs pixels, not events: each column looks up what lies under it."""
