"""A pool of worker processes on this machine."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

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
