"""The speed-up on many cores, calculated from the core's record of its tasks."""

import heapq
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

import mlpselect as ms
import tables
from mlpselect._core import native

CORES = 16
Stage = dict[str, Any]
CALLS = {
    "select": ms.select,
    "the evidence search": partial(ms.select, prior="evidence"),
    "train": ms.train,
}


class Record(NamedTuple):
    stages: list[Stage]
    seconds: float  # of CPU, for the whole call

    @property
    def in_tasks(self) -> float:
        return sum(sum(stage["seconds"]) for stage in self.stages)

    def speed_ups(self, starting: float) -> tuple[float, float]:
        """In the tasks, and of the whole call, all the rest of which is taken to be serial."""
        parallel = sum(duration(stage, starting) for stage in self.stages)
        return self.in_tasks / parallel, self.seconds / (self.seconds - self.in_tasks + parallel)


def record(call: Callable[[], object]) -> Record:
    native().start_task_record()
    began = time.process_time()
    try:
        call()
    finally:
        seconds, stages = time.process_time() - began, native().finish_task_record()
    return Record(stages, seconds)


def duration(stage: Stage, starting: float = 0.0) -> float:
    """As the core hands out tasks: in order, each to the first thread that is free.

    A thread that waits for an earlier task does nothing meanwhile. Threads are started one after
    another, each in `starting` seconds, and the one that starts them begins last.
    """
    threads = min(stage["threads"], len(stage["seconds"]))
    free_at = [starting * min(t + 1, threads - 1) for t in range(threads)]
    ends: list[float] = []
    for seconds, waits in zip(stage["seconds"], stage["waits"], strict=True):
        ends.append(max([free_at[0], *(ends[task] for task in waits)]) + seconds)
        heapq.heapreplace(free_at, ends[-1])
    return max(ends, default=0.0)


def seconds_to_start_a_thread() -> float:
    """By Python, which takes a little longer than the core."""
    began = time.thread_time()
    for _ in range(200):
        (thread := threading.Thread()).start()
        thread.join()
    return (time.thread_time() - began) / 200


def calls_on_concrete() -> dict[str, Callable[..., object]]:
    X, Y = tables.load("concrete")
    ms.train(X[:40], Y[:40])  # for the imports
    threadpool_limits(1, user_api="blas")  # its idle threads spin, which would count as serial work
    return {name: partial(call, X, Y, progress=False) for name, call in CALLS.items()}


def run() -> None:
    print(f"| Calculated for {CORES} cores | CPU seconds | In tasks | Tasks | The whole call |")
    print("|---|--:|--:|--:|--:|")
    starting = seconds_to_start_a_thread()
    for name, call in calls_on_concrete().items():
        found = record(partial(call, threads=CORES))
        tasks, whole = found.speed_ups(starting)
        share = found.in_tasks / found.seconds
        print(f"| {name} | {found.seconds:.1f} | {share:.0%} | {tasks:.1f}× | {whole:.1f}× |")


def check() -> None:
    print("| On two cores | Calculated | Measured |\n|---|--:|--:|")
    starting = seconds_to_start_a_thread()
    for name, call in calls_on_concrete().items():
        found = record(partial(call, threads=2))
        began = time.perf_counter()
        call(threads=2)
        measured = found.seconds / (time.perf_counter() - began)
        print(f"| {name} | {found.speed_ups(starting)[1]:.2f}× | {measured:.2f}× |")
