"""`train` on designed experiments with noise of 1: the stated error against the true one.

Usage: python bench/designs.py [REPEATS]. Each repeat draws new coefficients and new noise. The true
error is that of new runs spread evenly over the coded cube.
"""

import itertools
import re
import sys
import warnings

import numpy as np

import mlpselect as ms


def factorial(factors, centres):
    return np.vstack([[*itertools.product([-1, 1], repeat=factors)], np.zeros((centres, factors))])


COMPOSITE = np.vstack([factorial(3, 6), 1.682 * np.eye(3), -1.682 * np.eye(3)])


def quadratic(generator, factors):
    slopes = generator.normal(0, 4, factors)
    products = np.triu(generator.normal(0, 2, (factors, factors)))
    return lambda x: x @ slopes + ((x @ products) * x).sum(axis=1)


def saturating(generator, factors):
    direction = generator.normal(0, 0.7, factors)
    return lambda x: 10 * np.tanh(x @ direction + 0.5)


def one_curved(generator, factors):
    slopes, which = generator.normal(0, 4, factors), generator.integers(factors)
    return lambda x: x @ slopes - 6 * x[:, which] ** 2


# Its two half cubes and its axial runs, each with two centre points.
DAYS = np.array([0, 1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1, *[2] * 8])
CASES = {
    "composite, quadratic": (COMPOSITE, quadratic),
    "composite in 3 blocks, quadratic": (COMPOSITE, quadratic, DAYS),
    "composite, saturating": (COMPOSITE, saturating),
    "2^4 and 4 centres, one curved": (factorial(4, 4), one_curved),
}


def trial(seed, runs, truth, blocks=None):
    generator = np.random.default_rng(seed)
    function, new = truth(generator, runs.shape[1]), generator.uniform(-1, 1, (500, runs.shape[1]))
    measured = function(runs) + generator.normal(size=len(runs))
    if blocks is None:
        result = ms.train(runs, measured)
    else:
        result = ms.train(runs, measured + 4 * (blocks - 1), blocks=blocks)
    model, y = result.model, function(new) + generator.normal(size=len(new))
    lower, upper = model.interval(new)
    return {
        "stated": float(re.search(r"about ([\d.]+)", result.headline)[1]),
        "true": np.sqrt(np.mean((model.predict(new) - y) ** 2)),
        "held out": result.recommended.fresh_rmse[0],
        "coverage": np.mean((lower <= y) & (y <= upper)),
        "width": np.mean(upper - lower),
        "outside": model.outside(new).mean(),
        "quadratic": result.outcome == "polynomial",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ms.SelectionWarning)
    for name, case in CASES.items():
        trials = [trial(seed, *case) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 40)]
        means = (f"{key} {np.mean([each[key] for each in trials]):.2f}" for key in trials[0])
        print(f"{name}: {', '.join(means)}")
