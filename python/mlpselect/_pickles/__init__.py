"""Pickles hold versioned records, so that private names are free to change.

An object pickles as ``restore(version, kind, fields)``. Its fields are plain values, arrays and
other records, which leaves it to the pickler to write a shared part only once.
"""

from __future__ import annotations

from typing import Any


def restore(version: int, kind: str, fields: dict[str, Any]) -> Any:
    """Every pickle names this function. It must never move, nor change its arguments."""
    from mlpselect._pickles.records import read

    return read(version, kind, fields)
