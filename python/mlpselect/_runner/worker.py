"""What runs on an executor's worker."""

from __future__ import annotations

import io
import os
import pickle
import threading
import time
from concurrent.futures import CancelledError
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import mlpselect
from mlpselect._core.loader import instruction_set
from mlpselect._errors import InputError

_MOST_BYTES_HELD = 2**28


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    call: bytes  # a pickled function of no arguments, with digests in place of its large arrays
    needed: tuple[str, ...]
    enclosed: dict[str, Any]  # those of the arrays that travel with it
    stop_file: str  # appears when the result is no longer wanted; only the caller's machine sees it
    seconds: float  # left of the time budget
    number: int  # Dask would take two equal tasks for one


@dataclass(frozen=True, eq=False, repr=False)
class Reply:
    instruction_set: str
    value: Any = None
    lacking: tuple[str, ...] = ()  # if any, nothing was done


class _ArrayCache:
    """The arrays that this process was sent, the most recently used last."""

    def __init__(self) -> None:
        self.empty()

    def empty(self) -> None:
        self._arrays: dict[str, Any] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def gather(self, task: Task) -> dict[str, Any]:
        with self._lock:
            held = {key: self._arrays.pop(key) for key in task.needed if key in self._arrays}
            new = {key: array for key, array in task.enclosed.items() if key not in held}
            self._bytes += sum(array.nbytes for array in new.values())
            while self._arrays and self._bytes > _MOST_BYTES_HELD:
                self._bytes -= self._arrays.pop(next(iter(self._arrays))).nbytes
            self._arrays |= held | new
        return held | new


_cache = _ArrayCache()
if hasattr(os, "register_at_fork"):  # a lock held during a fork is never released in the child
    os.register_at_fork(after_in_child=_cache.empty)

_stop_conditions: ContextVar[tuple[str, float] | None] = ContextVar("stop", default=None)


def stop_if_unwanted(done: float = 0) -> None:
    """Inside a task, raises once its caller has given up on it. Elsewhere it does nothing."""
    if conditions := _stop_conditions.get():
        stop_file, deadline = conditions
        if time.monotonic() > deadline or os.path.exists(stop_file):
            raise CancelledError


class _Unpickler(pickle.Unpickler):
    arrays: dict[str, Any]

    def persistent_load(self, digest: str) -> Any:
        return self.arrays[digest]


def perform(version: str, task: Task) -> Reply:
    if version != mlpselect.__version__:
        raise InputError(
            f"a worker has mlpselect {mlpselect.__version__}, and the caller {version}. "
            "Install the same version everywhere."
        )
    unpickler = _Unpickler(io.BytesIO(task.call))
    unpickler.arrays = _cache.gather(task)
    if lacking := tuple(digest for digest in task.needed if digest not in unpickler.arrays):
        return Reply(instruction_set(), lacking=lacking)
    outer = _stop_conditions.set((task.stop_file, time.monotonic() + task.seconds))
    try:
        stop_if_unwanted()
        return Reply(instruction_set(), unpickler.load()())
    finally:
        _stop_conditions.reset(outer)
