"""Keeps an executor supplied with tasks, and sends each worker a table about once."""

from __future__ import annotations

import atexit
import io
import itertools
import math
import pickle
import queue
import secrets
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mlpselect import __version__
from mlpselect._core import instruction_set
from mlpselect._errors import InputError, RunWarning
from mlpselect._runner.checkpoint import Digests
from mlpselect._runner.worker import Task, perform

_LARGE_BYTES = 4096
_WORKERS_IF_UNKNOWN = 32
_TASKS_IN_FLIGHT_PER_WORKER = 2
_POLL_SECONDS = 0.05
_RECOUNT_SECONDS = 5.0


def _dask_client(executor: Any) -> Any:
    client = getattr(executor, "_client", None)
    return client if hasattr(client, "nthreads") else None


def _count_workers(executor: Any) -> int:
    """The Executor interface does not say, so this knows Dask, mpi4py and the standard pools."""
    if client := _dask_client(executor):
        return max(1, int(sum(client.nthreads().values()))) if client.status == "running" else 1
    count = getattr(executor, "num_workers", None) or getattr(executor, "_max_workers", None)
    return int(count or _WORKERS_IF_UNKNOWN)


@dataclass(frozen=True)
class Outcome:
    tag: Any
    value: Any = None
    error: Exception | None = None


@dataclass(frozen=True)
class _Sent:
    tag: Any
    task: Task
    arrays: dict[str, Any]


class Dispatcher:
    """Leaving its ``with`` block cancels whatever is unfinished. It can be entered again."""

    def __init__(self, executor: Any) -> None:
        self._executor, self._client = executor, _dask_client(executor)
        self._times_sent: Counter[str] = Counter()
        self._numbers = itertools.count()
        self._flying: dict[Future[Any], _Sent] = {}
        self._instruction_sets = {instruction_set()}
        self._workers, self._counted_at = 1, -math.inf

    def __enter__(self) -> Dispatcher:
        self._stop_file = Path(tempfile.gettempdir(), f"mlpselect-stop-{secrets.token_hex(8)}")
        self._landed: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        return self

    def __exit__(self, *_: object) -> None:
        unfinished, self._flying = self._flying, {}
        if not unfinished:
            return
        # An executor cannot stop a running task, so tasks watch for this file.
        with suppress(OSError):
            self._stop_file.touch(exist_ok=False)
            atexit.register(self._stop_file.unlink, missing_ok=True)
        for future in unfinished:
            future.cancel()

    @property
    def workers(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS:  # a cluster may grow
            with suppress(Exception):  # an executor that cannot say fails its tasks, and says why
                self._workers = _count_workers(self._executor)
            self._counted_at = time.monotonic()
        return self._workers

    @property
    def has_room(self) -> bool:
        return len(self._flying) < _TASKS_IN_FLIGHT_PER_WORKER * self.workers

    @property
    def unfinished(self) -> list[Any]:
        return [sent.tag for sent in self._flying.values()]

    def submit(
        self, tag: Any, call: Callable[[], Any], digests: Digests | None, seconds: float = math.inf
    ) -> None:
        """With `digests`, workers keep the call's large arrays for later tasks."""
        shares_memory = isinstance(self._executor, ThreadPoolExecutor)
        packer = _Packer(None if shares_memory else digests)
        packer.dump(call)
        arrays = packer.arrays
        # Which worker takes a task is unknown. An array goes unasked with as many tasks as there
        # are workers, and after that only with a task that came back for lack of it.
        enclosed = {key: arrays[key] for key in arrays if self._times_sent[key] < self.workers}
        self._times_sent.update(enclosed.keys())
        task = Task(
            packer.file.getvalue(), tuple(arrays), enclosed, str(self._stop_file), seconds, 0
        )
        self._send(_Sent(tag, task, arrays))

    def outcomes(self) -> Iterator[Outcome]:
        """Of the tasks that have ended. Waits a moment for the first."""
        with suppress(queue.Empty):
            yield from self._receive(self._landed.get(timeout=_POLL_SECONDS))
        while not self._landed.empty():
            yield from self._receive(self._landed.get())
        if self._client and self._client.status == "closed":  # its futures may never end
            for future in list(self._flying):
                yield Outcome(self._flying.pop(future).tag, error=_lost_scheduler())

    def _send(self, sent: _Sent) -> None:
        task = replace(sent.task, number=next(self._numbers))
        try:
            future = self._executor.submit(perform, __version__, task)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self._flying[future] = sent
        future.add_done_callback(self._landed.put)

    def _receive(self, future: Future[Any]) -> Iterator[Outcome]:
        if not (sent := self._flying.pop(future, None)):
            return
        try:
            reply = future.result()
        except Exception as error:
            # Dask cancels a client's tasks when it loses the connection, even if that comes back.
            is_lost = self._client and (future.cancelled() or self._client.status != "running")
            yield Outcome(sent.tag, error=_lost_scheduler() if is_lost else _explained(error))
            return
        self._compare(reply.instruction_set)
        if reply.lacking:  # all of them, since another worker may take it this time
            self._send(replace(sent, task=replace(sent.task, enclosed=sent.arrays)))
        else:
            yield Outcome(sent.tag, reply.value)

    def _compare(self, theirs: str) -> None:
        if theirs not in self._instruction_sets:
            self._instruction_sets.add(theirs)
            warnings.warn(
                f"A worker runs the {theirs} build and this process the {instruction_set()} one, "
                "so the last digits, and now and then a mode, depend on who ran what. For "
                "repeatable results, set MLPSELECT_ISA to the same value everywhere.",
                RunWarning,
                stacklevel=2,
            )


def _lost_scheduler() -> Exception:
    return BrokenExecutor(
        "the Dask scheduler was lost or restarted, or its client was closed. Check that it runs "
        "and can be reached from here. With a checkpoint, a rerun resumes."
    )


def _explained(error: Exception) -> Exception:
    if isinstance(error, InputError | MemoryError):
        return error
    # A pool's own subclass is kept for callers who catch that.
    kind = type(error) if isinstance(error, BrokenExecutor) else BrokenExecutor
    explained = kind(
        f"the executor could not finish a task ({type(error).__name__}: {error}). Workers can be "
        "killed for lack of memory; each needs mlpselect installed; and a script that starts "
        'processes needs if __name__ == "__main__". With a checkpoint, a rerun resumes.'
    )
    explained.__cause__ = error
    return explained


class _Packer(pickle.Pickler):
    """Pickles a call with digests in place of its large arrays."""

    def __init__(self, digests: Digests | None) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, protocol=5)
        self.arrays: dict[str, Any] = {}
        self._digests = digests

    def persistent_id(self, value: Any) -> str | None:
        if not (self._digests and isinstance(value, np.ndarray) and value.nbytes >= _LARGE_BYTES):
            return None
        self.arrays[digest := self._digests.of(value)] = value
        return digest
