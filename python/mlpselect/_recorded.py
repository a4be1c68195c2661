"""Marks the public classes whose pickles hold records."""

from __future__ import annotations

from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def recorded(public: Class) -> Class:
    """Makes a class pickle and copy as the record that `_pickles.kinds` describes."""
    setattr(public, "__reduce_ex__", _reduce)  # noqa: B010
    return public


def _reduce(self: object, protocol: int) -> Any:
    from mlpselect._pickles.records import reduce

    if not type(self).__module__.startswith("mlpselect."):
        return object.__reduce_ex__(self, protocol)  # a user's subclass, which no record describes
    return reduce(self)
