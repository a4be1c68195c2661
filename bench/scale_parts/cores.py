"""The speed-up on many cores, calculated from the core's trace of its loops."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import mlpselect as ms
import tables
from mlpselect._core import native

CORES = 16
# A task is a list of seconds of its own and of loops. A loop is a list of tasks.
Task = list["float | list[Task]"]
LOOP_BEGINS, TASK_BEGINS, TASK_ENDS, LOOP_ENDS = range(4)
CALLS = {
    "select": ms.select,
    "the evidence search": partial(ms.select, prior="evidence"),
    "train": ms.train,
}


class Record(NamedTuple):
    loops: list[list[Task]]  # the outermost
    seconds: float  # of CPU, for the whole call
    threads: int

    @property
    def in_tasks(self) -> float:
        return duration(self.loops, 1)

    def speed_ups(self, starting: float) -> tuple[float, float]:
        """In the tasks, and of the whole call, all the rest of which is taken to be serial.

        Each outermost loop is charged for starting a team, whose threads are tried out first.
        """
        parallel = duration(self.loops, self.threads)
        parallel += len(self.loops) * 2 * (self.threads - 1) * starting
        return self.in_tasks / parallel, self.seconds / (self.seconds - self.in_tasks + parallel)


def record(call: Callable[..., object], threads: int) -> Record:
    native().start_trace()
    began = time.process_time()
    try:
        call(threads=threads)
    finally:
        seconds, trace = time.process_time() - began, native().finish_trace()
    return Record(loops_in(trace), seconds, threads)


def loops_in(trace: Iterable[tuple[int, float]]) -> list[list[Task]]:
    nested: list[list] = [[]]
    before = 0.0
    for event, now in trace:
        if event in (LOOP_BEGINS, TASK_ENDS) and len(nested) > 1:
            nested[-1].append(now - before)
        if event in (LOOP_BEGINS, TASK_BEGINS):
            nested[-1].append(inner := [])
            nested.append(inner)
        else:
            nested.pop()
        before = now
    return nested[0]


@dataclass
class Loop:
    waiting: deque[Task]
    running: int = 0


def duration(whole: Task, threads: int) -> float:
    """As the core hands out tasks: in order, to a loop's own thread and to any that come free.

    A thread whose loop has no task left to give does nothing until that loop ends.
    """
    offers: deque[Loop] = deque()

    # Each thread is a generator of the seconds that it works, or of None while it is idle.
    def perform(task: Task) -> Iterator[float | None]:
        for part in task:
            if not isinstance(part, list):
                yield part
                continue
            loop = Loop(deque(part))
            offers.extend([loop] * (min(len(part), threads) - 1))
            yield from take_tasks(loop)
            while loop.running:
                yield None

    def take_tasks(loop: Loop) -> Iterator[float | None]:
        while loop.waiting:
            loop.running += 1
            yield from perform(loop.waiting.popleft())
            loop.running -= 1
            yield 0.0  # so that the loop's own thread notices

    def help_out() -> Iterator[float | None]:
        while True:
            yield from take_tasks(offers.popleft()) if offers else [None]

    team = [perform(whole), *(help_out() for _ in range(threads - 1))]
    busy, idle = [(0.0, 0)], list(range(1, threads))
    while True:
        now, first = heapq.heappop(busy)
        woken, idle = [first, *idle], []
        for thread in woken:
            try:
                seconds = next(team[thread])
            except StopIteration:
                return now
            if seconds is None:
                idle.append(thread)
            else:
                heapq.heappush(busy, (now + seconds, thread))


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
        found = record(call, CORES)
        tasks, whole = found.speed_ups(starting)
        share = found.in_tasks / found.seconds
        print(f"| {name} | {found.seconds:.1f} | {share:.0%} | {tasks:.1f}× | {whole:.1f}× |")


def check() -> None:
    print("| On two cores | Calculated | Measured |\n|---|--:|--:|")
    starting = seconds_to_start_a_thread()
    for name, call in calls_on_concrete().items():
        found = record(call, 2)
        began = time.perf_counter()
        call(threads=2)
        measured = found.seconds / (time.perf_counter() - began)
        print(f"| {name} | {found.speed_ups(starting)[1]:.2f}× | {measured:.2f}× |")
