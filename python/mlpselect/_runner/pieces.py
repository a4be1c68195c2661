"""Cuts jobs into pieces, and bundles the pieces into tasks of a useful size."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mlpselect._core.conjugate import HeldOutJob, Refits
from mlpselect._core.problem import RowLists

_MOST_PIECES = 64
_FEWEST_ROWS_LEFT_OUT = 32
_SECONDS_TO_SEND_A_TASK = 0.002
_TASKS_ALWAYS_AFFORDED = 16
_MOST_TASKS_PER_WORKER = 4


def split(job: Any) -> list[Any]:
    """The cut depends on the job alone, so a checkpoint serves any number of threads or workers."""
    # Every piece builds the full-data Hessian, which is most of the cost of the Newton form and
    # about that of a few refits.
    if not isinstance(job, HeldOutJob) or job.newton:
        return [job]
    folds = len(job.left_out)
    worthwhile = math.ceil(len(job.left_out.rows) / max(_FEWEST_ROWS_LEFT_OUT, job.theta.size))
    count = min(folds, worthwhile, _MOST_PIECES)
    return [
        dataclasses.replace(job, left_out=_part(job.left_out, a, b), scored=_part(job.scored, a, b))
        for a, b in pairwise(folds * i // count for i in range(count + 1))
    ]


def _part(lists: RowLists, first: int, end: int) -> RowLists:
    start = lists.ends[first - 1] if first else 0
    return RowLists(lists.rows[start : lists.ends[end - 1]], lists.ends[first:end] - start)


def join(results: Sequence[Any]) -> Any:
    """The result of a job, from those of its pieces."""
    if len(results) == 1:
        return in_row_order(results[0])
    names = [field.name for field in dataclasses.fields(Refits)]
    return in_row_order(Refits(*(np.concatenate([vars(r)[n] for r in results]) for n in names)))


def in_row_order(result: Any) -> Any:
    """NumPy's rounding depends on an array's layout, so all routes must end in the same one."""
    if isinstance(result, list):
        return [in_row_order(each) for each in result]
    fields = vars(result).items()
    strided = {n: v for n, v in fields if isinstance(v, np.ndarray) and not v.flags.c_contiguous}
    copies = {name: values.copy() for name, values in strided.items()}
    return dataclasses.replace(result, **copies) if copies else result


def count_tasks(seconds: float, workers: int) -> float:
    """Several for each worker even out the load, as long as sending them is not the bottleneck."""
    balanced = math.sqrt(seconds / _SECONDS_TO_SEND_A_TASK)  # all sent in the time that one runs
    return min(_MOST_TASKS_PER_WORKER * workers, max(workers, balanced, _TASKS_ALWAYS_AFFORDED))


def bundle(costs: dict[int, float], most_cost: float, fewest_pieces: int = 1) -> list[list[int]]:
    """Runs of neighbours, since neighbours share a table."""
    bundles: list[list[int]] = []
    total = 0.0
    for piece, cost in costs.items():
        if not bundles or (total + cost > most_cost and len(bundles[-1]) >= fewest_pieces):
            bundles.append([])
            total = 0.0
        bundles[-1].append(piece)
        total += cost
    return bundles
