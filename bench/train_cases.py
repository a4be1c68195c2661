"""``train`` on simulated tables whose truth is known.

python bench/train_cases.py [PART ...] [--seeds 10]
"""

import argparse
import resource
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

import mlpselect as ms
from tables import Array

Draw = Callable[[np.random.Generator, int], tuple[Array, Array, Array]]
NEW_ROWS = 1_000


def step(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    """Each case gives the inputs, the truth and the noise."""
    X = rng.uniform(-1, 1, (n, 3))
    return X, (X[:, 0] > 0) * 1.0, 0.05 * rng.standard_normal(n)


def decades(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    logs = rng.uniform(-3, 3, (n, 2))
    return 10**logs, np.tanh(logs[:, 0]) + 0.3 * logs[:, 1], 0.05 * rng.standard_normal(n)


def wild_noise(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    X = rng.standard_normal((n, 3))
    return X, np.tanh(2 * X[:, 0] - X[:, 1]), 0.2 * rng.standard_t(2, n)


def design(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    """Fifteen rows are a Box-Behnken design."""
    edges = [np.insert([u, v], j, 0) for j in range(3) for u in (-1, 1) for v in (-1, 1)]
    X = np.vstack([edges, np.zeros((3, 3))]) if n == 15 else rng.uniform(-1, 1, (n, 3))
    a, b, c = X.T
    truth = 3 * a + 2 * b + c - 6 * a**2 - 4 * b**2 - 3 * c**2 + 3 * a * b
    return X, truth, rng.standard_normal(n)


def branin(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    X = rng.uniform([-5, 0], [10, 15], (n, 2))
    a, b = X.T
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return X, valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10, np.zeros(n)


def borehole(rng: np.random.Generator, n: int) -> tuple[Array, Array, Array]:
    low, high = (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045],
    )
    X = rng.uniform(low, high, (n, 8))
    rw, r, tu, hu, tl, hl, length, kw = X.T
    log = np.log(r / rw)
    flow = 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))
    return X, flow, np.zeros(n)


def single_engines(**told: object) -> list[object]:
    shared = {name: value for name, value in told.items() if name != "noise"}
    networks = [
        (1, "conjugate"),
        (1, "evidence"),
        (4, "evidence"),
        (10, "evidence"),
        ((16, 16), "sampled"),
    ]
    return [
        *(ms.Network(size, prior=prior, **told) for size, prior in networks),
        ms.GaussianProcess(**shared),
        ms.Polynomial(2, **shared),
    ]


CASES: dict[str, tuple[Draw, int, list[object]]] = {
    "a step": (step, 80, single_engines()),
    "six decades": (decades, 80, single_engines(preprocess="unskew")),
    "t(2) noise": (wild_noise, 80, single_engines(noise="student")),
    "a quadratic design": (design, 15, single_engines()),
    "Branin": (branin, 30, single_engines()),
    "borehole": (borehole, 80, [*single_engines(), *single_engines(transform="log")[2:]]),
}


def rmse(predicted: Array, truth: Array) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def cases(seeds: int) -> None:
    """Against the single engine with the lowest median error, which is told the right settings."""
    for title, (draw, rows, engines) in CASES.items():
        errors = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            (X, truth, noise), (new, wanted, _) = draw(rng, rows), draw(rng, NEW_ROWS)
            models = [ms.train(X, truth + noise, threads=1).model]
            models += [ms.fit(X, truth + noise, each, threads=1) for each in engines]
            errors.append([rmse(model.predict(new), wanted) for model in models])
        own, *others = np.median(errors, axis=0)
        best = engines[int(np.argmin(others))]
        print(f"{title}: {own / min(others):.2f} times the error of {best!r}", flush=True)


def uneven(seeds: int) -> None:
    held = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X = rng.uniform(0, 1, (200 + 5 * NEW_ROWS, 2))
        y = np.sin(4 * X[:, 0]) + X[:, 1] + (0.03 + 0.4 * X[:, 0]) * rng.standard_normal(len(X))
        lower, upper = ms.train(X[:200], y[:200], threads=1).model.interval(X[200:])
        inside, x = (lower <= y[200:]) & (y[200:] <= upper), X[200:, 0]
        held.append([inside[x < 0.2].mean(), inside[x > 0.8].mean()])
    print("coverage in the quietest and the noisiest fifth:", np.mean(held, axis=0).round(3))


def noise(seeds: int) -> None:
    said, ratios = 0, []
    for seed in range(seeds):
        table = np.random.default_rng(seed).standard_normal((60 + NEW_ROWS, 51))
        result = ms.train(table[:60, 1:], table[:60, 0], threads=1)
        said += "no_signal" in result.recommended.flags
        true = rmse(result.model.predict(table[60:, 1:]), table[60:, 0])
        ratios.append(result.recommended.fresh_rmse[0] / true)
    print(f"pure noise: no signal {said} of {seeds}; stated over true error {np.round(ratios, 2)}")


def scale(_: int) -> None:
    for rows, outputs in (500, 1), (20_000, 1), (2_000, 20):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows + NEW_ROWS, 5))
        truth = np.tanh(X @ rng.standard_normal((5, 4))) @ rng.standard_normal((4, outputs))
        Y = truth + 0.1 * rng.standard_normal(truth.shape)
        began, cpu_began = time.perf_counter(), time.process_time()
        model = ms.train(X[:rows], Y[:rows], threads=2).model
        times = f"{time.perf_counter() - began:.0f} s, {time.process_time() - cpu_began:.0f} of CPU"
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder) / "model")
            size = path.stat().st_size / 1e6
        error = rmse(model.predict(X[rows:]), Y[rows:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{rows} rows, {outputs} outputs: RMSE {error:.3f} (noise 0.1), {times}, "
            f"a file of {size:.1f} MB, peak {peak:.0f} MB",
            flush=True,
        )


PARTS = {part.__name__: part for part in (cases, uneven, noise, scale)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    warnings.simplefilter("ignore", ms.SelectionWarning)
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.seeds)


if __name__ == "__main__":
    main()
