"""Check ``Model.sensitivity`` and ``Model.optimize`` where the truth is known, after ``train``.

python bench/decisions.py indices [--seeds 3]
python bench/decisions.py chances [--seeds 8]
MLPSELECT_BENCH_DATA=FOLDER python bench/decisions.py tire
"""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import mlpselect as ms

Function = Callable[[np.ndarray], np.ndarray]
TIRE_LIMITS = {
    "abrasion": (120, None),
    "modulus": (1000, None),
    "elongation": (400, 600),
    "hardness": (60, 75),
}
SPECIFICATIONS, NEW_RUNS = 5, 20_000


def ishigami(x: np.ndarray) -> np.ndarray:
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def borehole(x: np.ndarray) -> np.ndarray:
    well, reach, upper, high, lower, low, length, conductivity = x
    ratio = np.log(reach / well)
    resistance = 1 + 2 * length * upper / (ratio * well**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (high - low) / (ratio * resistance)


# The function, the rows, and each input's low and high.
FUNCTIONS: dict[str, tuple[Function, int, list[float], list[float]]] = {
    "Ishigami": (ishigami, 300, [-np.pi] * 3, [np.pi] * 3),
    "borehole": (
        borehole,
        80,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ),
}


def indices(seeds: int) -> None:
    for seed in range(seeds):
        for name, (function, rows, low, high) in FUNCTIONS.items():
            laws = [stats.uniform(a, b - a) for a, b in zip(low, high, strict=True)]
            truth = stats.sobol_indices(func=function, n=2**15, dists=laws, rng=0)
            x = np.random.default_rng(seed).uniform(low, high, (rows, len(low)))
            model = ms.train(x, function(x.T), threads=1).model
            found = model.sensitivity().set_index("input").loc[list(model.input_names)]
            true = np.column_stack([truth.first_order, truth.total_order]).clip(0)
            error = abs(found[["first_order", "total"]].to_numpy() - true).max()
            lower, upper = (found.filter(like=end).to_numpy() for end in ("_lower", "_upper"))
            # The true indices are themselves estimates, good to about this much.
            held = (lower - 1e-3 <= true) & (true <= upper + 1e-3)
            print(
                f"{name}, seed {seed}: largest error {error:.3f}; "
                f"{held.sum()} of {held.size} intervals hold the truth",
                flush=True,
            )


def simulated_process(rng: np.random.Generator, inputs: int, outputs: int) -> Function:
    """Each output has a slope, a curvature and a wave, and a deviation of 1 over the box."""
    slopes, waves = rng.standard_normal((2, inputs, outputs))
    curvatures = rng.standard_normal((outputs, inputs, inputs)) / 2
    phases = rng.uniform(0, 2 * np.pi, outputs)

    def raw(x: np.ndarray) -> np.ndarray:
        bent = np.einsum("ni,kij,nj->nk", x, curvatures, x)
        return x @ slopes + bent + np.sin(1.5 * x @ waves + phases)

    spread = raw(rng.uniform(-1, 1, (2000, inputs))).std(axis=0)
    return lambda x: raw(x) / spread


def specifications(seed: int) -> list[tuple[float, float]]:
    """The stated and the true probability, at the setting chosen for each."""
    rng = np.random.default_rng(seed)
    inputs, outputs, rows = 3 + seed % 2, 2 + seed // 2 % 2, (30, 60, 45)[seed % 3]
    process = simulated_process(rng, inputs, outputs)
    noise = rng.uniform(0.1, 0.4, outputs) ** 2, rng.uniform(-0.4, 0.7)
    covariance = np.sqrt(np.outer(noise[0], noise[0])) * np.where(np.eye(outputs), 1, noise[1])

    def results(x: np.ndarray, count: int) -> np.ndarray:
        return process(x) + rng.multivariate_normal(np.zeros(outputs), covariance, count)

    x = rng.uniform(-1, 1, (rows, inputs))
    model, pairs = ms.train(x, results(x, rows), threads=1).model, []
    for centre in process(rng.uniform(-1, 1, (SPECIFICATIONS, inputs))):
        low, high = centre + np.outer([-1, 1], rng.uniform(0.2, 0.8, outputs))
        side = rng.integers(3, size=outputs)
        low[side == 0], high[side == 1] = -np.inf, np.inf
        best = model.optimize(dict(enumerate(zip(low, high, strict=True))))
        y = results(best[list(model.input_names)].to_numpy(), NEW_RUNS)
        pairs.append((best.probability[0], ((low <= y) & (y <= high)).all(axis=1).mean()))
    return pairs


def chances(seeds: int) -> None:
    pairs = []
    for seed in range(seeds):
        pairs += specifications(seed)
        stated, true = np.transpose(pairs)
        print(
            f"{len(pairs)} specifications: stated {stated.mean():.3f}, true {true.mean():.3f}, "
            f"mean absolute gap {abs(stated - true).mean():.3f}, "
            f"worst overstatement {(stated - true).max():.3f}",
            flush=True,
        )


def tire(seeds: int) -> None:
    table = pd.read_csv(Path(os.environ["MLPSELECT_BENCH_DATA"]) / "campaigns" / "tire.csv")
    X, Y = table.drop(columns=[*TIRE_LIMITS]), table[[*TIRE_LIMITS]]
    print(ms.train(X, Y, threads=1).model.optimize(TIRE_LIMITS).iloc[0].to_string())


if __name__ == "__main__":
    parts = {"indices": (indices, 3), "chances": (chances, 8), "tire": (tire, 1)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ms.SelectionWarning)
    part, usual = parts[arguments.part]
    part(arguments.seeds or usual)
