"""A plan is a generator. It yields stages of jobs, is sent their results, and returns its own."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple, TypeVar

from mlpselect._core import Poll, Record, native
from mlpselect._models.training import Dataset

Value = TypeVar("Value")

# Warm refits share one Hessian, which costs about as much as a refit for each weight.
_MOST_PIECES, _FEWEST_WARM_FOLDS = 64, 128


class OutOfTimeError(Exception):
    """The time budget is spent."""


@dataclass(frozen=True, eq=False)
class Job:
    """One candidate on one table, as cpp/core/selection/compare.hpp describes it."""

    dataset: Dataset
    record: Record  # its `cost` is a rough guess at the seconds that it takes

    @staticmethod
    def run(jobs: Sequence[Job], threads: int, poll: Poll) -> list[Record]:
        tables = [job.dataset.in_the_core for job in jobs]
        return native().compare(tables, [job.record for job in jobs], threads, poll)

    def pieces(self) -> list[Job]:
        """Jobs for runs of its folds.

        The cut depends on the job alone, so that a checkpoint serves any number of threads.
        """
        record = self.record
        if "scored" not in record or record["settings"].get("newton"):
            return [self]
        folds = len(record["scored"])
        count = min(
            -(-folds // _FEWEST_WARM_FOLDS) if record["task"] == "warm" else folds, _MOST_PIECES
        )
        ends = pairwise(folds * i // count for i in range(count + 1))
        return [
            replace(self, record=record | {"part": part, "cost": record["cost"] / count})
            for part in ends
        ]


class Stage(NamedTuple):
    label: str  # for the progress bar
    jobs: Sequence[Job]  # of one class
    may_stop: bool = False  # whether the time budget applies, as it does once there is a verdict


Plan = Generator[Stage, list[Record], Value]


def together(plans: Sequence[Plan[Value]]) -> Plan[list[Value]]:
    """The plans' results. Their stages are joined, so that small ones share the threads."""
    results: dict[int, Value] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while True:
        stages = {}
        for i, answer in answers.items():
            try:
                stages[i] = plans[i].send(answer)
            except StopIteration as end:
                results[i] = end.value
        if not stages:
            return [results[i] for i in range(len(plans))]
        first = next(iter(stages.values()))
        found = iter(
            (yield first._replace(jobs=[job for stage in stages.values() for job in stage.jobs]))
        )
        answers = {i: list(islice(found, len(stage.jobs))) for i, stage in stages.items()}


# Inside an executor's task: a function that raises once its caller has given up on it.
STOP_CHECK: ContextVar[Callable[[], None] | None] = ContextVar("stop_check", default=None)


def stop_if_unwanted(done: float = 0) -> None:
    if check := STOP_CHECK.get():
        check()
