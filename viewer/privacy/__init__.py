"""What files give away, and how to take it out."""
