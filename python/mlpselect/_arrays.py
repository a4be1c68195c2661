"""Array types, read-only results, and values that are worked out at first use."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """A read-only view."""
    view = array.view()
    view.flags.writeable = False
    return view


def medians(values: Floats) -> Floats:
    """`np.nanmedian(values, axis=0)` of rows x columns, which takes twenty times as long on few."""
    ordered, counts = np.sort(values, axis=0), len(values) - np.isnan(values).sum(axis=0)
    columns = np.arange(len(counts))
    return np.asarray(ordered[(counts - 1) // 2, columns] / 2 + ordered[counts // 2, columns] / 2)


Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Its arguments are let go once used. To pickle, the function needs a name in `_storage`."""

    def __init__(self, function: Callable[..., Value], *arguments: Any) -> None:
        self._state: partial[Value] | tuple[Value] = partial(function, *arguments)

    @classmethod
    def ready(cls, value: Value) -> Deferred[Value]:
        deferred = cls.__new__(cls)
        deferred._state = (value,)
        return deferred

    @property
    def pending(self) -> partial[Value] | None:
        return None if isinstance(state := self._state, tuple) else state

    def get(self) -> Value:
        # One read and one write, so threads that race merely work out the same value twice.
        state = self._state
        if not isinstance(state, tuple):
            self._state = state = (state(),)
        return state[0]
