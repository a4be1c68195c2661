"""What runs on an executor's worker, and a pool of such workers on this machine."""

from __future__ import annotations

import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import CancelledError, ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from mlpselect import __version__
from mlpselect._core import instruction_set
from mlpselect._errors import InputError
from mlpselect._runner.plans import STOP_CHECK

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


class _Unpickler(pickle.Unpickler):
    arrays: dict[str, Any]

    def persistent_load(self, digest: str) -> Any:
        return self.arrays[digest]


def perform(version: str, task: Task) -> Reply:
    if version != __version__:
        raise InputError(
            f"a worker has mlpselect {__version__}, and the caller {version}. "
            "Install the same version everywhere."
        )
    unpickler = _Unpickler(io.BytesIO(task.call))
    unpickler.arrays = _cache.gather(task)
    if lacking := tuple(digest for digest in task.needed if digest not in unpickler.arrays):
        return Reply(instruction_set(), lacking=lacking)
    deadline = time.monotonic() + task.seconds

    def check() -> None:
        if time.monotonic() > deadline or os.path.exists(task.stop_file):
            raise CancelledError

    outer = STOP_CHECK.set(check)
    try:
        check()
        return Reply(instruction_set(), unpickler.load()())
    finally:
        STOP_CHECK.reset(outer)


_MOST_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there


def start_pool(workers: int) -> ProcessPoolExecutor:
    if sys.platform == "win32":
        workers = min(workers, _MOST_WORKERS_ON_WINDOWS)
    return ProcessPoolExecutor(workers, initializer=_prepare_worker)


def _prepare_worker() -> None:
    # Ctrl-C reaches every process of the terminal. The caller answers it, and stops the tasks.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1, user_api="blas")
    threading.Thread(target=_end_with_the_caller, daemon=True).start()


def _end_with_the_caller() -> None:
    """A pool's workers would otherwise wait for ever once it was killed."""
    caller = multiprocessing.parent_process()
    assert caller
    caller.join()
    os._exit(1)
