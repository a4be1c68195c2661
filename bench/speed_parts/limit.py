"""How near the core comes to this machine's arithmetic, and where select's time goes."""

from collections import Counter
from functools import partial
from unittest.mock import patch

import numpy as np

import baseline
import mlpselect as ms
from mlpselect._core import Problem, Rows, native
from mlpselect._runner.plans import Job
from speed_parts import common
from speed_parts.common import duration, figure, markdown, timed

# Rows, then the sizes of the layers.
SHAPES = [
    (172, (13, 7, 2)),
    (1030, (8, 12, 1)),
    (768, (8, 10, 10, 2)),
    (1000, (10, 10, 10)),
    (172, (100, 3, 2)),
    (10_000, (20, 20, 3)),
]


def matrix_product_rate() -> float:
    size = 1500
    a, b = np.random.default_rng(0).normal(size=(2, size, size))
    return 2 * size**3 / timed(lambda: a @ b, 7)[0]


def time_normal_matrix(n: int, sizes: tuple[int, ...]) -> tuple[float, int]:
    """The seconds of one build, and the operations in its products."""
    rng = np.random.default_rng(0)
    rows = Rows(rng.normal(size=(n, sizes[0])), rng.normal(size=(n, sizes[-1])), np.ones(n))
    problem, theta = Problem(rows, sizes[1:-1]), baseline.random_start(sizes, rng)
    operations = n * native().derivatives(problem, theta)["operations_per_row"]
    repeats = 1 + 10**9 // operations
    build = partial(native().normal_matrix, problem, theta)
    # The difference leaves out the copying of the table and of the result.
    seconds = timed(partial(build, 1 + repeats), 7)[0] - timed(partial(build, 1), 7)[0]
    return seconds / repeats, operations


def stages_of_select() -> str:
    work = common.tecator()
    lines, in_the_core, run = [], Counter[bool](), Job.run

    def timed_run(jobs: list[Job], *settings: object) -> object:
        seconds, results = timed(partial(run, jobs, *settings))
        in_the_core[all(job.record["task"] == "warm" for job in jobs)] += seconds
        return results

    for confirm in (False, True):
        select = partial(
            ms.select,
            *work.table[:2],
            work.units,
            components=work.components,
            confirm=confirm,
            threads=1,
        )
        select()  # for the imports
        in_the_core.clear()
        with patch.object(Job, "run", staticmethod(timed_run)):
            total, _ = timed(select)
        search, refits = in_the_core[False], in_the_core[True]
        shares = [f"{part / total:.0%}" for part in (search, refits, total - search - refits)]
        lines.append([f"`confirm={confirm}`", duration(total), *shares])
    return markdown(["`select`, Tecator", "time", "search", "warm refits", "Python"], lines)


def measure() -> str:
    peak = matrix_product_rate()
    lines = []
    for n, sizes in SHAPES:
        seconds, operations = time_normal_matrix(n, sizes)
        q = baseline.n_parameters(sizes)
        plain = n * sizes[-1] * q * (q + 1)
        lines.append(
            [
                f"{n:,}",
                "–".join(map(str, sizes)),
                q,
                duration(seconds),
                f"{operations / seconds / peak:.0%}",
                f"{plain / seconds / peak:.0%}",
            ]
        )
    header = ["rows", "layers", "weights", "time", "operations done", "counted as JᵀJ"]
    return (
        f"NumPy's matrix product runs at {figure(peak / 1e9)} GFLOP/s on one thread. "
        f"As shares of that:\n\n{markdown(header, lines)}\n\n{stages_of_select()}"
    )
