"""The C++ core: the build for this processor, its threads, and the plain data that it takes."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError

if TYPE_CHECKING:
    from mlpselect._core.bindings import Native

Record = dict[str, Any]  # of numbers, text, arrays, lists and further records
Poll = Callable[[float], None] | None  # is told the share done, and may raise to stop the work


def runnable_instruction_sets() -> list[str]:
    """The installed builds that this processor can run, fastest first."""
    cpu = import_module("mlpselect._cpu")
    return [
        name
        for name in ("avx512", "avx2", "baseline")
        if getattr(cpu, name, True) and find_spec(f"mlpselect._core._{name}")
    ]


@cache
def instruction_set() -> str:
    runnable = runnable_instruction_sets()
    if not runnable:
        raise ImportError("mlpselect was built only for instruction sets that this machine lacks.")
    wanted = os.environ.get("MLPSELECT_ISA", "").strip().lower() or runnable[0]
    if wanted not in runnable:
        raise InputError(
            f"MLPSELECT_ISA is {wanted!r}, but this machine can run only {', '.join(runnable)}."
        )
    return wanted


@cache
def native() -> Native:
    return cast("Native", import_module(f"mlpselect._core._{instruction_set()}"))


def default_threads() -> int:
    """The least of the CPU affinity, a container's quota, and OpenMP's limit for this thread."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = getattr(import_module("mlpselect._cpu"), "openmp_threads", None)
    limit = allowed() if allowed else checks.MAX_THREADS
    return max(1, min(cpus or 1, limit, checks.MAX_THREADS, *container_quotas()))


@cache
def container_quotas(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> list[int]:
    """Whole CPUs allowed by each control group, version 1 or 2, that this process is under.

    joblib.cpu_count reads only the outermost, and so misses a job's or a service's own quota.
    """
    paths = {
        controller: path
        for _, controllers, path in (line.split(":", 2) for line in _text(membership).splitlines())
        for controller in controllers.split(",")
    }
    settings = [_text(group / "cpu.max") for group in _groups(root, paths.get("", ""))]
    settings += [
        f"{_text(group / 'cpu.cfs_quota_us')} {_text(group / 'cpu.cfs_period_us')}"
        for group in _groups(root / "cpu", paths.get("cpu", ""))
    ]
    return [
        math.ceil(int(words[0]) / int(words[1]))
        for words in map(str.split, settings)
        if len(words) == 2 and words[0].isdigit()
    ]


def _groups(mount: Path, path: str) -> Iterator[Path]:
    """From the process's own group outwards. A container's mount lacks the start of the path."""
    names = [name for name in path.split("/") if name not in ("", "..")]
    while names and not os.path.isdir(mount.joinpath(*names)):
        del names[0]
    return (mount.joinpath(*names[:depth]) for depth in range(len(names), -1, -1))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


@dataclass(frozen=True, eq=False)
class Rows:
    x: Floats
    y: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """A network's least squares on standardised rows."""

    rows: Rows
    hidden: tuple[int, ...]
    activation: str = "tanh"
    decay: float = 0.0
    tolerance: float = 1e-6
    noise_covariance: Floats | None = None  # None: estimated from the residuals
    noise_freedom: float = math.inf  # finite: Student noise, whose scale matrix is the "covariance"


@dataclass(frozen=True, eq=False)
class RowLists:
    """Lists of row numbers end to end, with the position at which each list ends."""

    rows: Indices
    ends: Indices

    @classmethod
    def of(cls, lists: Sequence[Indices]) -> RowLists:
        return cls(np.concatenate(lists), np.cumsum([len(rows) for rows in lists]))

    @classmethod
    def singles(cls, rows: Indices) -> RowLists:
        return cls(rows, np.arange(1, len(rows) + 1))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, position: int) -> Indices:
        return self.rows[self.ends[position - 1] if position else 0 : self.ends[position]]

    @property
    def owners(self) -> Indices:
        """The list that each entry of `rows` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.ends, prepend=0))


def count_weights(inputs: int, hidden: Sequence[int], outputs: int) -> int:
    return sum((fan_in + 1) * units for fan_in, units in pairwise([inputs, *hidden, outputs]))
