"""`train` on exact runs of simulators, beside scikit-learn's process and SMT's kriging.

    python bench/simulators.py [NAME ...] [--kept-out] [--designs 3]

Each is fitted on Latin hypercubes, and scored on 1,000 random runs. The error is the RMSE over the
outputs' deviation, both pooled over outputs, in geometric mean over designs. Both peers have a
squared-exponential kernel with a length for each input. On curves, scikit-learn's is shared by all
outputs, and SMT fits 14 principal components one by one. Times are
processor seconds on one thread. The peers' results are kept in build/simulators.json, and SMT
(pip install smt) is needed only for what that lacks.

The simulators under --kept-out took no part in the development of `train`.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import gmean, qmc

import mlpselect as ms
from tables import Array

CACHE = Path(__file__).parents[1] / "build" / "simulators.json"
NEW_RUNS, SMT_COMPONENTS = 1_000, 14


def scaled(unit: Array, *ranges: tuple[float, float]) -> Array:
    """An array of shape (runs, 1) for each input."""
    low, high = np.transpose(ranges)
    return np.asarray((low + unit * (high - low)).T[:, :, None])


def branin(unit: Array) -> Any:
    a, b = scaled(unit, (-5, 10), (0, 15))
    return (
        (b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6) ** 2 + 10 * (1 - 1 / 8 / pi) * cos(a) + 10
    )


def ishigami(unit: Array) -> Any:
    a, b, c = scaled(unit, *[(-pi, pi)] * 3)
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


def borehole(unit: Array) -> Any:
    ranges = (0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110), (63.1, 116), (700, 820)
    rw, r, tu, hu, tl, hl, length, kw = scaled(unit, *ranges, (1120, 1680), (9855, 12_045))
    ratio = log(r / rw)
    return (
        2 * pi * tu * (hu - hl) / (ratio * (1 + 2 * length * tu / (ratio * rw**2 * kw) + tu / tl))
    )


def piston(unit: Array) -> Any:
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90_000, 110_000)
    m, s, v0, k, p0, ta, t0 = scaled(unit, *ranges, (290, 296), (340, 360))
    a, gas = p0 * s + 19.62 * m - k * v0 / s, p0 * v0 * ta / t0
    volume = s / (2 * k) * (sqrt(a**2 + 4 * k * gas) - a)
    return 2 * pi * sqrt(m / (k + s**2 * gas / volume**2))


def circuit(unit: Array) -> Any:
    """The output transformerless (OTL) push-pull circuit."""
    ranges = (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    b1, b2, f, c1, c2, beta = scaled(unit, *ranges)
    gain = beta * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * gain + 11.35 * f + 0.74 * f * gain / c1) / (gain + f)


def wing(unit: Array) -> Any:
    ranges = (150, 200), (220, 300), (6, 10), (-pi / 18, pi / 18), (16, 45), (0.5, 1), (0.08, 0.18)
    s, fuel, a, sweep, q, taper, tc, n, w, paint = scaled(
        unit, *ranges, (2.5, 6), (1700, 2500), (0.025, 0.08)
    )
    shape = (a / cos(sweep) ** 2) ** 0.6 * taper**0.04 * (100 * tc / cos(sweep)) ** -0.3
    return 0.036 * s**0.758 * fuel**0.0035 * q**0.006 * shape * (n * w) ** 0.49 + s * paint


def oscillation(unit: Array) -> Any:
    (size, damping, rate), t = scaled(unit, (1, 2), (0.1, 0.4), (1, 2)), np.linspace(0, 10, 100)
    return size * exp(-damping * t) * cos(rate * t)


def pulse(unit: Array) -> Any:
    size, place, width, drift = scaled(unit, (1, 2), (0.3, 0.7), (0.05, 0.15), (0, 0.3))
    t = np.linspace(0, 1, 500)
    return size * exp(-(((t - place) / width) ** 2) / 2) + drift * t


def spill(unit: Array) -> Any:
    """A pollutant's concentration after two spills into a channel, at one place."""
    mass, d, place, delay = scaled(unit, (7, 13), (0.02, 0.12), (0.01, 3), (30.01, 30.295))
    t = np.linspace(0.3, 60, 200)

    def of_one(distance: Any, age: Any) -> Any:
        return mass / sqrt(4 * pi * d * age) * exp(-(distance**2) / (4 * d * age))

    return of_one(1.5, t) + (t > delay) * of_one(1.5 - place, np.maximum(t - delay, 1e-9))


# Each with its inputs and runs.
DEVELOPED_ON = {
    branin: (2, 30),
    ishigami: (3, 100),
    borehole: (8, 80),
    piston: (7, 70),
    oscillation: (3, 150),
    pulse: (4, 100),
}
KEPT_OUT = {circuit: (6, 60), wing: (10, 100), spill: (4, 80)}


def by_scikit_learn(x: Array, y: Array) -> Callable[[Array], Any]:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel

    kernel = ConstantKernel(1, (1e-3, 1e8)) * RBF(np.ones(x.shape[1]), (1e-2, 1e3))
    process = GaussianProcessRegressor(
        kernel, alpha=1e-8, normalize_y=True, n_restarts_optimizer=2, random_state=0
    ).fit(x, y)
    return lambda new: process.predict(new)


def by_smt(x: Array, y: Array) -> Callable[[Array], Any]:
    from smt.surrogate_models import KRG

    # Its kriging of all of a curve's outputs at once fails to converge.
    centre = y.mean(axis=0)
    basis = np.linalg.svd(y - centre, full_matrices=False)[2][:SMT_COMPONENTS]
    fits = [KRG(print_global=False) for _ in basis]
    for kriging, direction in zip(fits, basis, strict=True):
        kriging.set_training_values(x, (y - centre) @ direction)
        kriging.train()
    return lambda new: centre + np.hstack([each.predict_values(new) for each in fits]) @ basis


def measured(simulator: Any, inputs: int, runs: int, design: int, peer: Any = None) -> list[float]:
    """The relative error and the seconds, and without a `peer` the coverage and stated error."""
    x = qmc.LatinHypercube(inputs, seed=design).random(runs)
    new = np.random.default_rng(design).random((NEW_RUNS, inputs))
    y, truth, started = simulator(x), simulator(new), time.process_time()
    fit = peer(x, y) if peer else ms.train(x, y, threads=1)
    seconds, spread = time.process_time() - started, sqrt(truth.var(axis=0).mean())
    errors = (fit if peer else fit.model.predict)(new).reshape(truth.shape) - truth
    found = [sqrt((errors**2).mean()) / spread, seconds]
    if peer:
        return found
    lower, upper = fit.model.interval(new)
    stated = sqrt((fit.recommended.fresh_rmse**2).mean()) / spread
    return [*found, ((lower <= truth) & (truth <= upper)).mean(), stated]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--kept-out", action="store_true")
    parser.add_argument("--designs", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    cache, ratios = json.loads(CACHE.read_text()) if CACHE.exists() else {}, []
    CACHE.parent.mkdir(exist_ok=True)
    for simulator, sizes in (DEVELOPED_ON | (KEPT_OUT if given.kept_out else {})).items():
        if given.names and simulator.__name__ not in given.names:
            continue
        line, errors = f"{simulator.__name__:12}", []
        for peer in by_scikit_learn, by_smt:
            keys = [
                f"{simulator.__name__} {sizes} {k} {peer.__name__}" for k in range(given.designs)
            ]
            for design, key in enumerate(keys):
                cache[key] = cache.get(key) or measured(simulator, *sizes, design, peer)
                CACHE.write_text(json.dumps(cache, indent=1))
            error, seconds = gmean([cache[key] for key in keys])
            errors.append(error)
            line += f" {peer.__name__[3:]} {error:.2g} ({seconds:.1f} s) "
        own = np.array([measured(simulator, *sizes, k) for k in range(given.designs)])
        error, seconds, _, stated = gmean(own)
        ratios.append(error / min(errors))
        line += f" train {error:.2g} ({seconds:.1f} s), stated {stated:.2g}, "
        print(f"{line}coverage {own[:, 2].mean():.1%}, ratio {ratios[-1]:.2f}", flush=True)
    print(f"Of the better peer: {gmean(ratios):.2f} in geometric mean, {max(ratios):.2f} at worst")


if __name__ == "__main__":
    main()
