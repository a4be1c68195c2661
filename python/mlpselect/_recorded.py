"""Marks the classes that pickle as a record, and so name none of the package's private modules."""

from __future__ import annotations

from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def recorded(stored: Class) -> Class:
    """Makes a class pickle and copy as the record that `_storage.result_records` names."""
    setattr(stored, "__reduce_ex__", _reduce)  # noqa: B010
    return stored


def _reduce(self: object, protocol: int) -> Any:
    if not type(self).__module__.startswith("mlpselect."):
        return object.__reduce_ex__(self, protocol)  # a user's subclass, which no record describes

    from mlpselect._pickles import restore
    from mlpselect._storage.pickles import write

    return restore, write(self)
