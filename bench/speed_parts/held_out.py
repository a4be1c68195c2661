"""The warm leave-one-out loop beside the NumPy baseline: same weights, same tolerance."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import baseline
from mlpselect._core import Problem, RowLists
from speed_parts import common
from speed_parts.common import DECAY, Work, duration, markdown, timed, times
from steps import hold_out, search, search_job

QUICK_FOR_NUMPY = ("Tecator", "simulated")
MARGIN = 0.001  # a fold is as low if it ends at most this far above the baseline's F


class Comparison(NamedTuple):
    numpy_seconds: float
    seconds: float
    seconds_on_two: float
    seconds_of_a_pair: float  # two separate runs at once, which is as much as two cores can give
    share_as_low: float
    numpy_u: list[float]
    u: list[float]


def compare(work: Work, every: int) -> Comparison:
    """The baseline refits only every so many rows, and its time is scaled up to all of them."""
    rows, scale = work.rows(), work.table.Y_train.std(axis=0)
    n, folds = len(rows.x), RowLists.singles(np.arange(len(rows.x)))
    problems = [Problem(rows, (units,), decay=DECAY) for units in work.units]
    modes = search([search_job(problem, 48) for problem in problems], 2)
    jobs = [(problem, own[0].theta) for problem, own in zip(problems, modes, strict=True)]

    def refit(threads: int) -> list[SimpleNamespace]:
        return [hold_out(*job, folds, threads=threads) for job in jobs]

    seconds, refits = timed(partial(refit, 1), 15)
    seconds_on_two, _ = timed(partial(refit, 2), 15)
    with ThreadPoolExecutor(2) as pool:
        of_a_pair, _ = timed(lambda: list(pool.map(refit, [1, 1])), 15)

    some = folds.rows[::every]
    numpy_seconds, as_low, numpy_u, u = 0.0, [], [], []
    for (problem, theta), ours in zip(jobs, refits, strict=True):
        sizes = (rows.x.shape[1], *problem.hidden, rows.y.shape[1])
        table = (rows.x, rows.y, sizes)
        took, theirs = timed(partial(baseline.leave_one_out, theta, *table, rows=some), 2)
        numpy_seconds += took * n / len(some)
        as_low.append(ours.objective[some] <= theirs.objective + MARGIN)
        alike = theirs._replace(
            residuals=-ours.residuals[some], scatter=(n - 1) * ours.covariance[some]
        )
        numpy_u.append(baseline.criteria(theta, [theirs], *table, scale).u)
        u.append(baseline.criteria(theta, [alike], *table, scale).u)
    share = float(np.mean(as_low))
    return Comparison(numpy_seconds, seconds, seconds_on_two, of_a_pair, share, numpy_u, u)


def measure() -> str:
    speeds, scores = [], []
    for work in (common.tecator(), common.simulated(), *common.public("energy", "concrete")):
        found = compare(work, every=1 if work.name in QUICK_FOR_NUMPY else 5)
        ratio, gain = found.numpy_seconds / found.seconds, found.seconds / found.seconds_on_two
        speeds.append(
            [
                work.label,
                duration(found.numpy_seconds),
                duration(found.seconds),
                times(ratio),
                times(gain),
                times(2 * found.seconds / found.seconds_of_a_pair),
                f"{found.share_as_low:.1%}",
            ]
        )
        for name, values in (("NumPy", found.numpy_u), ("mlpselect", found.u)):
            cells = [f"{value:.3f}" for value in values]
            scores.append([work.name, name, *cells, *[""] * (7 - len(cells))])
    header = ["work", "NumPy", "mlpselect", "ratio", "second thread", "ceiling", "folds as low"]
    by_size = markdown(["U", "by", *map(str, range(1, 8))], scores)
    return f"{markdown(header, speeds)}\n\n{by_size}"
