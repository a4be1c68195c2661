"""How many threads to use when the caller does not say."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

from mlpselect._core.thread_limit import thread_limit


def default_threads() -> int:
    """The least of the CPU affinity, a container's quota, and the limit that the host has set."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cpus or 1, thread_limit(), *container_quotas()))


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
