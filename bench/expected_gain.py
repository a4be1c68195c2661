"""Stated gains of suggest beside the true ones, over simulated campaigns. It takes no arguments."""

import numpy as np
import pandas as pd

import mlpselect as ms

CAMPAIGNS, ROUNDS, BATCH, NOISE = 12, 4, 4, 1.0
SPACE = dict.fromkeys("abc", (0.0, 1.0))


def hill(x, top):
    return 80 - 60 * ((x - top) ** 2).sum(axis=1)


def peak(x, top):
    return 40 * np.exp(-6 * ((x - top) ** 2).sum(axis=1)) + 4 * np.sin(7 * x[:, 0])


def campaign(truth, seed):
    rng = np.random.default_rng(seed)
    top, X = rng.uniform(0.15, 0.85, 3), ms.suggest(None, None, space=SPACE, seed=seed)
    y = rng.normal(truth(X.to_numpy(), top), NOISE)
    for number in range(1, ROUNDS + 1):
        runs = ms.suggest(X, {"y": y}, {"y": "max"}, n=BATCH, space=SPACE, seed=seed, threads=1)
        new = truth(runs[[*SPACE]].to_numpy(), top)
        gain = max(new.max() - truth(X.to_numpy(), top).max(), 0)
        yield truth.__name__, number, runs.attrs["expected_gain"]["y"], gain
        X, y = pd.concat([X, runs[[*SPACE]]], ignore_index=True), np.r_[y, rng.normal(new, NOISE)]


if __name__ == "__main__":
    rows = [row for f in (hill, peak) for seed in range(CAMPAIGNS) for row in campaign(f, seed)]
    table = pd.DataFrame(rows, columns=["function", "round", "stated", "true"])
    print(table.groupby(["function", "round"]).mean().round(2))
    bands = pd.cut(table["stated"], [0, NOISE / 2, 2 * NOISE, np.inf], include_lowest=True)
    print(table.groupby(bands, observed=True)[["stated", "true"]].agg(["count", "mean", "max"]))
