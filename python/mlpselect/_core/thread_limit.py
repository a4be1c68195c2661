"""The limit that OMP_NUM_THREADS and threadpoolctl put on the core's threads.

The threads are the C++ library's, but programs that want no oversubscription speak to OpenMP,
so the core answers to its name.
"""

from __future__ import annotations

import os
import re
import threading
from importlib import import_module

import threadpoolctl

import mlpselect
from mlpselect._limits import MAX_THREADS

# As in OpenMP, a limit holds for the thread that set it.
_set_by_caller = threading.local()


def thread_limit() -> int:
    # The variable may list a count for each level of nesting.
    outermost = re.match(r"\s*0*([1-9][0-9]{0,8})\s*(,|$)", os.environ.get("OMP_NUM_THREADS", ""))
    by_default = int(outermost[1]) if outermost else os.cpu_count() or 1
    return min(getattr(_set_by_caller, "count", by_default), MAX_THREADS)


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api, internal_api = "openmp", "mlpselect"
    filename_prefixes, check_symbols = ("_cpu.",), ("PyInit__cpu",)

    def get_num_threads(self) -> int:
        return thread_limit()

    def set_num_threads(self, num_threads: int) -> None:
        _set_by_caller.count = max(num_threads, 1)

    def get_version(self) -> str:
        return mlpselect.__version__


def answer_to_threadpoolctl() -> None:
    """It limits only libraries that are loaded already, so this cannot wait for the first fit."""
    import_module("mlpselect._core._cpu")
    threadpoolctl.register(_Controller)
