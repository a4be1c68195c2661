"""What to compare, and what the comparison comes to."""
