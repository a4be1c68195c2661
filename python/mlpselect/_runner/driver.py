"""The one driver.

All fitting passes through here, and a job's result depends on nothing but the job.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from mlpselect._core import Record, default_threads
from mlpselect._runner.plans import OutOfTimeError, Plan, Stage, Value, stop_if_unwanted
from mlpselect._settings import Options

_SECONDS_PER_FRAME = 0.1


def threads_of(options: Options) -> int:
    """The threads of the core: in this process, or in each task of an executor."""
    return options.threads or (default_threads() if options.executor is None else 1)


def run(plan: Plan[Value], options: Options) -> Value:
    """The plan's result. When the time budget ends a stage, OutOfTimeError is raised inside it."""
    deadline, threads = time.monotonic() + (options.time_budget or math.inf), threads_of(options)
    pieces = None
    if options.checkpoint or options.executor is not None:
        from mlpselect._runner.pieces import Pieces

        pieces = Pieces(options, threads)

    def results_of(stage: Stage) -> list[Record]:
        end = deadline if stage.may_stop else math.inf
        with progress_bar(stage.label, options.progress if stage.jobs else False) as show:

            def poll(done: float) -> None:
                stop_if_unwanted()
                if time.monotonic() >= end:
                    raise OutOfTimeError
                show(done)

            if pieces and stage.jobs:
                return pieces.run(stage.jobs, poll, end)
            poll(0)
            return stage.jobs[0].run(stage.jobs, threads, poll) if stage.jobs else []

    try:
        stage = next(plan)
        while True:
            try:
                results = results_of(stage)
            except OutOfTimeError as error:
                stage = plan.throw(error)
            else:
                stage = plan.send(results)
    except StopIteration as end:
        return cast("Value", end.value)


@contextmanager
def progress_bar(label: str, wanted: bool | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. By default the bar shows on a terminal."""
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=console.is_terminal,
        auto_refresh=False,  # which takes a thread, whose locks a forked worker would inherit
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task, drawn_at = bar.add_task(label, total=1), time.monotonic()

        def show(done: float) -> None:
            nonlocal drawn_at
            bar.update(task, completed=done)
            if time.monotonic() > drawn_at + _SECONDS_PER_FRAME:
                bar.refresh()
                drawn_at = time.monotonic()

        yield show
        bar.update(task, completed=1)
