"""The whole of select beside scikit-learn and nnet."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import mlpselect as ms
from peers import nnet, sklearn_mlp
from peers.common import Choice
from speed_parts import common
from speed_parts.common import Work, duration, figure, markdown, timed, times
from tables import Array

PEERS = {
    "scikit-learn": sklearn_mlp.select,
    "nnet, fresh": partial(nnet.select, refit="fresh"),
    "nnet, warm": partial(nnet.select, refit="warm"),
}
OURS = {
    "mlpselect, no `confirm`": {"confirm": False, "threads": 1},
    "mlpselect": {"threads": 1},
    "mlpselect, two threads": {"threads": 2},
}
# Away from Tecator, on which the peers' defaults were set, each gets the best of these.
PEER_DECAYS = (0.001, 0.01, 0.1)
SEEDS = range(5)
SMALL_TABLES, SMALL_TABLES_OF_PEERS = 1000, 10


class Run(NamedTuple):
    seconds: float
    units: str
    rmse: Array  # of each output, on the test rows


def rmse(predictions: Array, Y: Array) -> Array:
    return np.sqrt(np.mean((predictions - Y) ** 2, axis=0))


def run_ours(work: Work, options: dict) -> Run:
    """The mean over several seeds, since the search's luck moves both time and error."""
    X, Y, X_test, Y_test = work.table
    select = partial(ms.select, X, Y, work.units, components=work.components, **options)
    runs = [timed(partial(select, seed=seed), 2) for seed in SEEDS]
    units = sorted({selection.recommended.network.hidden[0] for _, selection in runs})
    errors = [rmse(selection.model.predict(X_test), Y_test) for _, selection in runs]
    seconds = float(np.mean([took for took, _ in runs]))
    return Run(seconds, ", ".join(map(str, units)), np.mean(errors, axis=0))


def run_peer(work: Work, select: Callable[..., Choice]) -> Run:
    X, X_test = work.inputs()
    run = partial(select, X, work.table.Y_train, X_test, work.units)
    if work.name == "Tecator":
        choice = run(folds="loo")
    else:
        choices = [run(folds=10, decay=decay) for decay in PEER_DECAYS]
        choice = min(choices, key=lambda each: min(each.held_out_errors.values()))
    return Run(choice.seconds, str(choice.hidden), rmse(choice.test_predictions, work.table.Y_test))


def measure() -> str:
    lines = []
    for work in (common.tecator(), common.simulated(), *common.public("energy", "concrete")):
        runs = {name: run_ours(work, options) for name, options in OURS.items()}
        runs |= {name: run_peer(work, select) for name, select in PEERS.items()}
        first = next(iter(runs.values()))
        for name, run in runs.items():
            folds = "10" if name in PEERS and work.name != "Tecator" else "every row"
            lines.append(
                [
                    work.label if run is first else "",
                    name,
                    folds,
                    duration(run.seconds),
                    times(run.seconds / first.seconds),
                    run.units,
                    ", ".join(map(figure, run.rmse)),
                ]
            )
    header = ["work", "by", "folds", "time", "relative", "units chosen", "test RMSE"]
    return markdown(header, lines)


def small_table(seed: int, n: int) -> tuple[Array, Array]:
    """One unit on two inputs, and noise of deviation 0.1."""
    rng = np.random.default_rng([seed, n])
    X, weights = rng.uniform(-2, 2, (n, 2)), np.random.default_rng(seed).normal(size=(2, 1))
    return X, np.tanh(X @ weights) + 0.1 * rng.standard_normal((n, 1))


def measure_small() -> str:
    drawn = [small_table(seed, 40) for seed in range(SMALL_TABLES)]
    tests = [small_table(seed, 1000) for seed in range(SMALL_TABLES_OF_PEERS)]

    def line(name: str, count: int, seconds: float, predictions: list[Array]) -> list[object]:
        errors = [rmse(p, Y) for p, (_, Y) in zip(predictions, tests, strict=True)]
        return [name, f"{count:,}", duration(seconds / count), figure(np.mean(errors))]

    lines = []
    for name, options in OURS.items():
        select = partial(ms.select, candidates=[1, 2, 3], **options)
        seconds, found = timed(partial(list, (select(X, Y) for X, Y in drawn)))
        predictions = [each.model.predict(X) for each, (X, _) in zip(found, tests, strict=False)]
        lines.append(line(name, len(drawn), seconds, predictions))
    for name, peer in PEERS.items():
        pairs = zip(drawn, tests, strict=False)
        choices = [peer(*table, X, [1, 2, 3], decay=0.01) for table, (X, _) in pairs]
        seconds = sum(choice.seconds for choice in choices)
        lines.append(line(name, len(choices), seconds, [c.test_predictions for c in choices]))
    return markdown(["by", "tables", "time for each", "test RMSE"], lines)
