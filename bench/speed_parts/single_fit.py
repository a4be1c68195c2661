"""One least-squares fit from a shared start, beside MINPACK and Ceres."""

import statistics
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import baseline
from mlpselect._core import Problem, Rows, native
from peers import ceres, minpack
from speed_parts import common
from speed_parts.common import DECAY, duration, markdown, timed, times

PEERS = {
    "MINPACK": minpack.fit,
    "Ceres, tiny": ceres.fit,
    "Ceres, Cholesky": partial(ceres.fit, solver="cholesky"),
}
STARTS = 8
MAX_STEPS = 500
SAME_COST = 1.001


class Race(NamedTuple):
    seconds: float
    peer_seconds: float
    fastest_peer: str
    cost_ratio: float  # our final cost over that of the peer that ends lowest


def race(rows: Rows, units: int, seed: int) -> Race:
    """The finish line is the lowest cost that both sides reach."""
    sizes = (rows.x.shape[1], units, rows.y.shape[1])
    theta = baseline.random_start(sizes, np.random.default_rng(seed))
    problem = Problem(rows, (units,), decay=DECAY, noise_covariance=np.eye(sizes[-1]))
    minimise = partial(native().minimise, problem, theta)
    traces = {
        name: fit(theta, rows.x, rows.y, sizes, decay=DECAY, max_steps=MAX_STEPS)
        for name, fit in PEERS.items()
    }
    ours, theirs = minimise(MAX_STEPS)["objective"], min(t.costs[-1] for t in traces.values())
    line = SAME_COST * max(ours, theirs)
    steps = next(s for s in count(1) if minimise(s)["objective"] <= line)
    fastest = min(traces, key=lambda name: traces[name].seconds_to(line))
    seconds, _ = timed(partial(minimise, steps))
    return Race(seconds, traces[fastest].seconds_to(line), fastest, ours / theirs)


def measure() -> str:
    lines, ratios = [], []
    for work in (common.tecator(), common.simulated(), *common.public("energy", "concrete")):
        for units in (3, 6):
            races = [race(work.rows(), units, seed) for seed in range(STARTS)]
            seconds, peer_seconds, fastest, cost_ratios = zip(*races, strict=True)
            each = np.divide(peer_seconds, seconds)
            ratios.extend(each)
            lines.append(
                [
                    f"{work.name}, {units} units",
                    statistics.mode(fastest),
                    duration(gmean(peer_seconds)),
                    duration(gmean(seconds)),
                    times(gmean(each)),
                    f"{times(each.min())} to {times(each.max())}",
                    f"{gmean(cost_ratios):.3f}",
                ]
            )
    header = ["work", "fastest peer", "its time", "mlpselect", "ratio", "range", "final cost"]
    return f"{markdown(header, lines)}\n\nIn geometric mean: {times(gmean(ratios))}"
