"""A value that is worked out when it is first needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Pickles either way, if the function is a module's. Its arguments are let go once used."""

    def __init__(self, function: Callable[..., Value], *arguments: Any) -> None:
        self._state: partial[Value] | tuple[Value] = partial(function, *arguments)

    @classmethod
    def ready(cls, value: Value) -> Deferred[Value]:
        deferred = cls.__new__(cls)
        deferred._state = (value,)
        return deferred

    def get(self) -> Value:
        # One read and one write, so threads that race merely work out the same value twice.
        state = self._state
        if not isinstance(state, tuple):
            self._state = state = (state(),)
        return state[0]
