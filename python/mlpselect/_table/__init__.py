"""From the caller's table to standardised arrays, and back."""
