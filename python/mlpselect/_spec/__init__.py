"""What the caller asks for: candidates and options."""
