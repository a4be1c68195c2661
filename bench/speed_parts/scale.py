"""Long, wide and many-output tables, the Newton form, and start-up."""

import multiprocessing
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import baseline
import mlpselect as ms
import tables
from mlpselect._core import Problem, RowLists, native
from speed_parts import common
from speed_parts.common import DECAY, duration, figure, markdown, timed, times
from steps import hold_out, search, search_job
from tables import Array

LONG = (20, 20, 3)
CHECKED_ROWS = 400


def random_teacher(n: int, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """A random network's outputs, and noise of deviation 0.1."""
    rng = np.random.default_rng(0)
    theta, X = 2 * baseline.random_start(sizes, rng), rng.normal(size=(n, sizes[0]))
    return X, baseline.forward(theta, X, sizes) + 0.1 * rng.normal(size=(n, sizes[-1]))


def compare_newton(name: str, X: Array, Y: Array, units: int) -> list[object]:
    """Exact refits run on a random sample, and their time is scaled up to all rows."""
    n, rows = len(X), common.standard_rows(X, Y)
    problem = Problem(rows, (units,), decay=DECAY)
    fit = search([search_job(problem, 8)], 2)[0][0]
    every = RowLists.singles(np.arange(n))
    some = RowLists.singles(np.random.default_rng(0).choice(n, CHECKED_ROWS, replace=False))
    seconds, quick = timed(partial(hold_out, problem, fit.theta, every, newton=True))
    exact_seconds, exact = timed(partial(hold_out, problem, fit.theta, some))

    def log_densities(residuals: Array, covariance: Array) -> Array:
        distances = np.sum(residuals * np.linalg.solve(covariance, residuals[..., None])[..., 0], 1)
        return -(distances + np.linalg.slogdet(covariance)[1]) / 2

    errors = log_densities(quick.residuals, quick.covariance)[some.rows]
    errors -= log_densities(exact.residuals, exact.covariance)
    return [
        f"{name}, {units} units",
        f"{n:,}",
        duration(exact_seconds * n / CHECKED_ROWS),
        duration(seconds),
        f"{np.count_nonzero(quick.steps):,}",
        f"{errors.mean():.1e}",
        f"{np.abs(errors).max():.1e}",
    ]


def measure_newton() -> str:
    lines = [compare_newton("simulated", *tables.teacher(n, 0), 5) for n in (2_000, 20_000)]
    for name in ("energy", "concrete", "naval"):
        if whole := common.whole_table(name):
            lines.append(compare_newton(name, *whole, 8))
    header = ["work", "rows", "warm", "newton", "rows refitted", "error in U", "worst row"]
    return markdown(header, lines)


def fit_long_table() -> tuple[float, float, float]:
    """Seconds, the noise's deviation, and the peak memory of the process in megabytes."""
    X, Y = random_teacher(100_000, LONG)
    seconds, model = timed(lambda: ms.fit(X, Y, LONG[1], starts=4, max_modes=1, threads=2))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return (
        seconds,
        float(np.sqrt(model.noise_covariance.diagonal().mean())),
        int(peak[1]) * 1024 / 1e6,
    )


def time_per_step() -> str:
    theta, lines = baseline.random_start(LONG, np.random.default_rng(1)), []
    for n in (10_000, 30_000, 100_000):
        problem = Problem(common.standard_rows(*random_teacher(n, LONG)), LONG[1:-1], decay=DECAY)
        seconds, fit = timed(partial(native().minimise, problem, theta, 5), 2)
        step = seconds / fit["steps"]
        lines.append([f"{n:,}", duration(step), f"{figure(1e6 * step / n)} µs"])
    return markdown(["rows", "one step", "for each row"], lines)


def large_work() -> str:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        seconds, noise, megabytes = pool.apply(fit_long_table)
    lines = [
        [
            "`fit`: 100,000 rows, 20 inputs, 3 outputs, 20 units, `starts=4`, `max_modes=1`",
            duration(seconds),
            f"{megabytes:.0f} MB at most; noise {noise:.3f} (true: 0.1)",
        ]
    ]
    selections = {
        "2,000 rows, 10 inputs, 10 outputs, 6 true units": random_teacher(2000, (10, 6, 10))
    }
    if naval := common.whole_table("naval"):
        selections["naval, 11,934 rows"] = naval
    for name, (X, Y) in selections.items():
        seconds, found = timed(partial(ms.select, X, Y, range(1, 9), threads=2))
        choice = found.recommended
        lines.append(
            [
                f"`select`, 1–8 units: {name}",
                duration(seconds),
                f"{choice.network}, U = {choice.u:.2f}",
            ]
        )
    X, Y, X_test, Y_test = tables.tecator()
    seconds, model = timed(lambda: ms.fit(X, Y, 3, components="none", threads=2))
    errors = np.sqrt(np.mean((model.predict(X_test) - Y_test) ** 2, axis=0))
    result = f"test RMSE {', '.join(map(figure, errors))}"
    lines.append(["`fit`: Tecator, all 100 channels, 3 units", duration(seconds), result])
    return markdown(["work, on two threads", "time", "result"], lines)


def start_up() -> str:
    commands = {
        "import numpy": ["-c", "import numpy"],
        "import mlpselect": ["-c", "import mlpselect"],
        "from mlpselect import select": ["-c", "from mlpselect import select"],
        "mlpselect --help": ["-m", "mlpselect", "--help"],
    }
    seconds = {
        name: timed(partial(subprocess.check_output, [sys.executable, *arguments]), 9)[0]
        for name, arguments in commands.items()
    }
    lines = [
        [f"`{n}`", duration(s), times(s / seconds["import numpy"])] for n, s in seconds.items()
    ]
    return markdown(["in a new process", "time", "relative"], lines)


def measure() -> str:
    return "\n\n".join([large_work(), time_per_step(), start_up()])
