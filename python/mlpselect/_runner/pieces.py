"""Cuts a stage's jobs into pieces, which a checkpoint keeps and an executor's workers share."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from mlpselect._core import Record
from mlpselect._runner.checkpoint import Checkpoint, Digests, core_build
from mlpselect._runner.dispatch import Dispatcher
from mlpselect._runner.plans import Job, stop_if_unwanted
from mlpselect._settings import Options

# Small pieces are bundled up to about this, which is what a kill can cost.
_SECONDS_PER_BUNDLE = 1.0
_SECONDS_TO_SEND_A_TASK = 0.002
_TASKS_ALWAYS_AFFORDED = 16
_MOST_TASKS_PER_WORKER = 4


Done = Iterator[tuple[Sequence[int], list[Record]]]  # pieces' numbers, and their results


class Pieces:
    def __init__(self, options: Options, threads: int) -> None:
        self._threads = threads
        self._checkpoint = (
            Checkpoint(options.checkpoint, core_build()) if options.checkpoint else None
        )
        self._pool = None if options.executor is None else Dispatcher(options.executor)

    def run(
        self, jobs: Sequence[Job], poll: Callable[[float], None], deadline: float
    ) -> list[Record]:
        """The jobs' results, as if each had been done whole."""
        cuts, digests, checkpoint = [job.pieces() for job in jobs], Digests(), self._checkpoint
        pieces = [piece for cut in cuts for piece in cut]
        keys = [digests.of(piece) for piece in pieces] if checkpoint else []
        results: list[Any] = [*map(checkpoint.load, keys)] if checkpoint else [None] * len(pieces)
        costs = {i: piece.record["cost"] for i, piece in enumerate(pieces) if results[i] is None}
        if checkpoint:
            checkpoint.report(len(pieces) - len(costs), len(pieces), "pieces")
        total, finished = sum(costs.values()), 0.0

        def tell(cost_in_hand: float = 0, share: float = 0) -> None:
            poll((finished + cost_in_hand * share) / total)

        done = (
            self._spread(pieces, costs, tell, digests, deadline)
            if self._pool
            else self._in_turn(pieces, costs, tell)
        )
        for numbers, found in done if costs else ():
            for i, result in zip(numbers, found, strict=True):
                results[i], finished = result, finished + costs[i]
                if checkpoint:
                    checkpoint.store(keys[i], result)
        in_order = iter(results)
        return [_joined(list(islice(in_order, len(cut)))) for cut in cuts]

    def _in_turn(
        self, pieces: Sequence[Job], costs: dict[int, float], tell: Callable[..., None]
    ) -> Done:
        for numbers in bundle(costs, _SECONDS_PER_BUNDLE * self._threads, self._threads // 2):
            tell()
            poll = partial(tell, sum(costs[i] for i in numbers))
            yield numbers, pieces[0].run([pieces[i] for i in numbers], self._threads, poll)

    def _spread(
        self,
        pieces: Sequence[Job],
        costs: dict[int, float],
        tell: Callable[..., None],
        digests: Digests,
        deadline: float,
    ) -> Done:
        assert self._pool
        with self._pool as pool:
            total = sum(costs.values())
            bundles = bundle(
                costs, min(total / count_tasks(total, pool.workers), _SECONDS_PER_BUNDLE)
            )
            # The largest go first, and small ones fill the gaps.
            bundles.sort(key=lambda numbers: sum(costs[i] for i in numbers))
            while bundles or pool.unfinished:
                tell()
                while bundles and pool.has_room:
                    call = partial(
                        pieces[0].run,
                        [pieces[i] for i in bundles[-1]],
                        self._threads,
                        stop_if_unwanted,
                    )
                    pool.submit(bundles.pop(), call, digests, deadline - time.monotonic())
                outcomes = list(pool.outcomes())
                yield from ((each.tag, each.value) for each in outcomes if not each.error)
                for error in (each.error for each in outcomes if each.error):
                    tell()  # workers stop by themselves when the time is up
                    raise error


def _joined(results: Sequence[Record]) -> Record:
    """A job's result, from its pieces'. Each field has an entry for each fold or scored row."""
    if refusals := [result for result in results if "refusal" in result]:
        return refusals[0]
    joined = dict(results[0])
    for name, first in results[0].items() if len(results) > 1 else ():
        each = [result[name] for result in results]
        joined[name] = np.concatenate(each) if isinstance(first, np.ndarray) else [*chain(*each)]
    return joined


def count_tasks(seconds: float, workers: int) -> float:
    """Several tasks for each worker, unless sending them would be the bottleneck."""
    balanced = math.sqrt(seconds / _SECONDS_TO_SEND_A_TASK)  # all sent in the time that one runs
    return min(_MOST_TASKS_PER_WORKER * workers, max(workers, balanced, _TASKS_ALWAYS_AFFORDED))


def bundle(costs: dict[int, float], most_cost: float, fewest_pieces: int = 1) -> list[list[int]]:
    """The pieces' numbers in runs of neighbours, which share a table."""
    bundles: list[list[int]] = []
    total = 0.0
    for piece, cost in costs.items():
        if not bundles or (total + cost > most_cost and len(bundles[-1]) >= fewest_pieces):
            bundles.append([])
            total = 0.0
        bundles[-1].append(piece)
        total += cost
    return bundles
