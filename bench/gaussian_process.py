"""`GaussianProcess` against scikit-learn's, and its error bars on small tables.

    MLPSELECT_BENCH_DATA=FOLDER python bench/gaussian_process.py [speed] [small] [large]

speed: one fit on one thread, in processor time. Ours is the whole of `ms.fit`. scikit-learn's has
  the same kernel plus white noise, standardised inputs, `normalize_y` and a single start.
small: the mode of the hyperparameters against their draws, on 15 to 60 rows, before calibration.
large: one fit of Friedman's function as the rows and the idle inputs grow.
"""

import argparse
import time
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import mlpselect as ms
import tables
from coverage import friedman, skewed
from peers.gaussian_process import ard_kernel
from steps import with_settings
from tables import Array, TrainTest

NEW_ROWS = 1_000
SIMULATED = {"friedman": friedman, "teacher": tables.teacher, "skewed": skewed}
SMALL_TABLES = 10


def public(name: str, seed: int = 0) -> TrainTest:
    X, Y = (frame.to_numpy(float) for frame in tables.load(name))
    train, test = tables.split(len(X), seed)
    return TrainTest(X[train], Y[train], X[test], Y[test])


def simulated(name: str, n: int, seed: int = 0) -> TrainTest:
    return TrainTest(*SIMULATED[name](n, seed), *SIMULATED[name](NEW_ROWS, 1_000 + seed))


def rmse(predictions: Array, Y: Array) -> float:
    """In geometric mean over the outputs."""
    return float(np.exp(np.log(np.mean((predictions - Y) ** 2, axis=0)).mean() / 2))


def ours(X: Array, Y: Array) -> tuple[ms.Model, float]:
    started = time.process_time()
    model = ms.fit(X, Y, ms.GaussianProcess(), threads=1)
    return model, time.process_time() - started


def theirs(table: TrainTest) -> tuple[Array, float]:
    started, scaler = time.process_time(), StandardScaler().fit(table.X_train)
    kernel, z = ard_kernel(table.X_train.shape[1], 3.0), scaler.transform(table.X_train)
    fits = [GaussianProcessRegressor(kernel, normalize_y=True).fit(z, y) for y in table.Y_train.T]
    seconds = time.process_time() - started
    return np.column_stack([fit.predict(scaler.transform(table.X_test)) for fit in fits]), seconds


def speed() -> Iterator[str]:
    yield "| table | rows | seconds | scikit-learn's | times as fast | RMSE over scikit-learn's |"
    yield "|---|--:|--:|--:|--:|--:|"
    cases = [(name, public(name)) for name in ("yacht", "energy", "concrete")]
    sizes = [("friedman", 300), ("skewed", 300), ("teacher", 500), ("friedman", 1000)]
    cases += [(name, simulated(name, n)) for name, n in sizes]
    ours(*friedman(20, 0))  # imports
    ratios = []
    for name, table in cases:
        (model, seconds), (predictions, peer_seconds) = ours(*table[:2]), theirs(table)
        error = rmse(model.predict(table.X_test), table.Y_test) / rmse(predictions, table.Y_test)
        ratios.append((peer_seconds / seconds, error))
        yield (
            f"| {name} | {len(table.X_train):,} | {seconds:.2f} | {peer_seconds:.2f} "
            f"| {peer_seconds / seconds:.1f} | {error:.3f} |"
        )
    yield "| geometric mean | | | | {:.1f} | {:.3f} |".format(*np.exp(np.log(ratios).mean(axis=0)))


def small_figures(table: TrainTest) -> tuple[float, float, float]:
    """The log density of an output, the share within 1.96 deviations, and the log RMSE."""
    model, _ = ours(*table[:2])
    predictor = model._trained.predictor
    forecast = predictor.forecast(table.X_test)
    deviations = np.sqrt(np.diagonal(forecast.covariance(), axis1=1, axis2=2))
    inside = abs(forecast.mean - predictor.outputs(table.Y_test)) < 1.96 * deviations
    density = model.log_density(table.X_test, table.Y_test).mean() / table.Y_test.shape[1]
    return density, inside.mean(), np.log(rmse(model.predict(table.X_test), table.Y_test))


def small() -> Iterator[str]:
    yield "| rows | inside, mode | inside, draws | gain in log density | RMSE over the mode's |"
    yield "|--:|--:|--:|--:|--:|"
    for n in (15, 30, 60):
        cases = [simulated(name, n, seed) for name in SIMULATED for seed in range(SMALL_TABLES)]
        for name in ("slump", "yacht", "energy", "concrete"):
            splits = (public(name, seed) for seed in range(SMALL_TABLES))
            cases += [TrainTest(X[:n], Y[:n], *test) for X, Y, *test in splits]
        drawn = np.mean([small_figures(table) for table in cases], axis=0)
        with with_settings("gaussian_process", draws=0):
            mode = np.mean([small_figures(table) for table in cases], axis=0)
        gain, _, error = drawn - mode
        yield f"| {n} | {mode[1]:.0%} | {drawn[1]:.0%} | {gain:.2f} | {np.exp(error):.2f} |"


def large() -> Iterator[str]:
    yield "| rows | inputs | seconds | test RMSE |"
    yield "|--:|--:|--:|--:|"
    for n, inputs in (3_000, 5), (20_000, 5), (80, 700), (1_000, 700):
        X, Y = friedman(n + NEW_ROWS, 0)
        X = np.hstack([X, np.random.default_rng(1).uniform(size=(len(X), inputs - 5))])
        model, seconds = ours(X[:n], Y[:n])
        error = rmse(model.predict(X[n:]), Y[n:])
        yield f"| {n:,} | {inputs} | {seconds:.1f} | {error:.2f} |"


def main() -> None:
    parts = {"speed": speed, "small": small, "large": large}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    warnings.simplefilter("ignore", ms.SelectionWarning)
    # An idle input's length scale ends on its bound, as it should.
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            for line in parts[name]():
                print(line, flush=True)
            print()


if __name__ == "__main__":
    main()
