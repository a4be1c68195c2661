"""Takes jobs to their results by whichever route the options ask for."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from mlpselect._core.problem import Poll
from mlpselect._runner import pieces as cutting
from mlpselect._runner.checkpoint import Checkpoint
from mlpselect._runner.digests import Digests, core_build
from mlpselect._runner.progress import progress_bar
from mlpselect._runner.threads import default_threads
from mlpselect._runner.worker import stop_if_unwanted
from mlpselect._spec.options import Options

Job = TypeVar("Job")
Result = TypeVar("Result")
Work = Callable[[Sequence[Job], int, Poll], list[Result]]

# Small pieces are bundled up to about this, which is what a kill can cost.
_SECONDS_PER_BUNDLE = 1.0
_THREADS_PER_PIECE = 2


class OutOfTimeError(Exception):
    """The time budget is spent."""


class _Stage:
    """The pieces of one batch of jobs, with their results as they come in."""

    def __init__(self, jobs: Sequence[Any], checkpoint: Checkpoint | None) -> None:
        parts = [cutting.split(job) for job in jobs]
        self._counts = [len(each) for each in parts]
        self._checkpoint = checkpoint
        self.pieces = [piece for each in parts for piece in each]
        self.digests = Digests()
        self._results: list[Any] = [None] * len(self.pieces)
        if checkpoint:
            self._keys = [self.digests.of(piece) for piece in self.pieces]
            classes = vars(sys.modules[type(jobs[0]).__module__])
            self._results = [checkpoint.load(key, classes) for key in self._keys]
        waiting = [i for i, result in enumerate(self._results) if result is None]
        self.costs: dict[int, float] = {i: self.pieces[i].rough_seconds for i in waiting}
        self.total_cost: float = sum(self.costs.values())
        self._cost_done = 0.0
        if checkpoint:
            checkpoint.report(len(self.pieces) - len(waiting), len(self.pieces), "pieces")

    def cost_of(self, bundle: Sequence[int]) -> float:
        return sum(self.costs[i] for i in bundle)

    def share_done(self, cost_in_hand: float = 0) -> float:
        return (self._cost_done + cost_in_hand) / self.total_cost

    def finish(self, bundle: Sequence[int], results: Sequence[Any]) -> None:
        self._cost_done += self.cost_of(bundle)
        for i, result in zip(bundle, results, strict=True):
            self._results[i] = result
            if self._checkpoint:
                self._checkpoint.store(self._keys[i], result)

    def results(self) -> list[Any]:
        results = iter(self._results)
        return [cutting.join(list(islice(results, count))) for count in self._counts]


class Runner:
    """All fitting passes through here. A job's result depends on nothing but the job."""

    def __init__(self, options: Options) -> None:
        self._deadline = time.monotonic() + (options.time_budget or math.inf)
        self.may_stop = False  # the budget applies once there is a verdict to return
        self._progress = options.progress
        self._checkpoint = self._dispatcher = None
        if options.checkpoint:
            self._checkpoint = Checkpoint(options.checkpoint, core_build())
        if options.executor is not None:
            from mlpselect._runner.dispatch import Dispatcher

            self._dispatcher = Dispatcher(options.executor)
        self.threads = options.threads or (1 if self._dispatcher else default_threads())

    def run(self, work: Work[Job, Result], jobs: Sequence[Job], label: str) -> list[Result]:
        """`work` must pickle, and the classes of its results be known in its jobs' module."""
        if not jobs:
            return []
        if not (self._checkpoint or self._dispatcher):
            with progress_bar(label, self._progress) as show:
                return [cutting.in_row_order(each) for each in self._call(work, jobs, show)]
        stage = _Stage(jobs, self._checkpoint)
        if stage.costs:
            with progress_bar(label, self._progress) as show:
                (self._spread if self._dispatcher else self._run_in_steps)(work, stage, show)
        return stage.results()

    def run_here(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], label: str
    ) -> list[Result]:
        """For work outside the core, which is neither sent away nor kept in a checkpoint."""
        results = []
        with progress_bar(label, self._progress) as show:
            for job in jobs:
                self._check_time()
                results.append(function(job))
                show(len(results) / len(jobs))
        return results

    def _call(
        self, work: Work[Any, Any], jobs: Sequence[Any], show: Callable[[float], None]
    ) -> list[Any]:
        def poll(done: float) -> None:
            self._check_time()
            show(done)

        self._check_time()
        return work(jobs, self.threads, poll)

    def _run_in_steps(
        self, work: Work[Any, Any], stage: _Stage, show: Callable[[float], None]
    ) -> None:
        def show_part(cost: float, done: float) -> None:
            show(stage.share_done(cost * done))

        most_cost, fewest = _SECONDS_PER_BUNDLE * self.threads, self.threads // _THREADS_PER_PIECE
        for bundle in cutting.bundle(stage.costs, most_cost, fewest):
            pieces = [stage.pieces[i] for i in bundle]
            stage.finish(
                bundle, self._call(work, pieces, partial(show_part, stage.cost_of(bundle)))
            )

    def _spread(self, work: Work[Any, Any], stage: _Stage, show: Callable[[float], None]) -> None:
        assert self._dispatcher
        with self._dispatcher as pool:
            even_share = stage.total_cost / cutting.count_tasks(stage.total_cost, pool.workers)
            bundles = cutting.bundle(stage.costs, min(even_share, _SECONDS_PER_BUNDLE))
            bundles.sort(key=stage.cost_of)  # the largest go first, and small ones fill the gaps
            while bundles or pool.unfinished:
                self._check_time()
                while bundles and pool.has_room:
                    pieces = [stage.pieces[i] for i in bundles[-1]]
                    call = partial(work, pieces, self.threads, stop_if_unwanted)
                    pool.submit(bundles.pop(), call, stage.digests, self._seconds_left())
                errors = []
                for outcome in pool.outcomes():
                    if outcome.error:
                        errors.append(outcome.error)
                    else:
                        stage.finish(outcome.tag, outcome.value)
                if errors:
                    self._check_time()  # workers stop by themselves when the time is up
                    raise errors[0]
                show(stage.share_done())

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic() if self.may_stop else math.inf

    def _check_time(self) -> None:
        stop_if_unwanted()
        if self._seconds_left() <= 0:
            raise OutOfTimeError
