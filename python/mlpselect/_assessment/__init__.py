"""The nested assessment."""
