"""How often ordinary and unlikely rows are marked, and whether an optimiser stays sensible.

MLPSELECT_BENCH_DATA=FOLDER python bench/outside.py
"""

import warnings

import numpy as np
from scipy.optimize import minimize

import mlpselect as ms
import tables

SPLITS = 5
OPTIMISER_STARTS = 10
SEARCH = {"starts": 4, "threads": 1}


def share_marked(X: tables.Array, Y: tables.Array, network: ms.Network, prior: str) -> tables.Array:
    """Of held-out rows, and of those rows with each column shuffled."""
    marks = []
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(X))
        test, train = np.split(order, [len(X) // 5])
        model = ms.fit(X[train], Y[train], network, prior=prior, **SEARCH)
        shuffled = np.random.default_rng(seed).permuted(X[test], axis=0)
        marks.append([model.outside(X[test]), model.outside(shuffled)])
    return np.mean(marks, axis=(0, 2))


def least_output(model: ms.Model, X: tables.Array, *, inside: bool) -> float:
    low, span = X.min(axis=0), np.ptp(X, axis=0)

    def room(u: tables.Array) -> tables.Array:
        return 0.99 - np.hstack(list(model.distance_parts([low + span * u]).ratios.values())) ** 2

    results = [
        minimize(
            lambda u: model.predict([low + span * u])[0, 0],
            (start - low) / span,
            jac=lambda u: model.jacobian([low + span * u])[0, 0] * span,
            bounds=[(0, 1)] * len(low),
            constraints=[{"type": "ineq", "fun": room}] * inside,
            method="SLSQP",
        )
        for start in np.random.default_rng(0).choice(X, OPTIMISER_STARTS)
    ]
    return min(r.fun for r in results if not (inside and model.outside([low + span * r.x])[0]))


def main() -> None:
    warnings.simplefilter("ignore", ms.SelectionWarning)
    meat = tables.tecator()
    cases = {"tecator": (np.vstack(meat[::2]), np.vstack(meat[1::2]), ms.Network(3, components=13))}
    for name in ("slump", "yacht", "energy", "concrete"):
        cases[name] = (*(part.to_numpy() for part in tables.load(name)), ms.Network(4))
    print("Share marked of held-out rows and of shuffled ones (conjugate prior, evidence prior)")
    for name, case in cases.items():
        shares = np.transpose([share_marked(*case, p) for p in ("conjugate", "evidence")])
        print(f"{name:10}", *(f"{share:6.1%}" for share in shares.ravel()))

    X, Y, _ = cases["energy"]
    print(f"\nLeast heating load (within the ranges, held inside); observed: {Y[:, 0].min()}")
    for units in (4, 7):
        model = ms.fit(X, Y, units, starts=8, threads=1)
        least = (least_output(model, X, inside=inside) for inside in (False, True))
        print(f"{units} units   ", *(f"{value:6.1f}" for value in least))


if __name__ == "__main__":
    main()
