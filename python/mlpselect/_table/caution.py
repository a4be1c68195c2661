"""Marks the notes on a table that could mean a wrong model."""


class Caution(str):
    """A note that a command shows as a warning."""
