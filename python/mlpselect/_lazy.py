"""A value that is worked out when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Its arguments are let go once used. To pickle, the function needs a name in `_pickles`."""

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
