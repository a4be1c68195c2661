"""`train` on spectra against scikit-learn's PLS, tuned by 10-fold RMSECV.

    python bench/spectra.py [--sets corn gasoline] [--splits 3] [--cache FOLDER] [--networks]

MLPSELECT_BENCH_DATA names a folder whose `spectra` holds corn_m5spec.csv and corn_propvals.csv
(Eigenvector Research), gasoline.csv (R's pls) and soil.csv (NIRsoil of R's prospectr).
"""

from __future__ import annotations

import argparse
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.signal import savgol_filter
from scipy.stats import gmean
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

import mlpselect as ms
from tables import FOLDER_VARIABLE, TECATOR_TRAINING_ROWS, Array, split

SETS = ("corn", "gasoline", "soil", "tecator")
# Kept out of the totals. Choices of method were made on these, and on later splits.
OTHER_SETS = ("corn-mp5", "corn-mp6", "fermentation")
MOST_FACTORS = 25

Split = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]


def splits_of(name: str, numbers: range) -> Iterator[Split]:
    """Training X and Y, then test X and Y."""

    def read(file: str) -> pd.DataFrame:
        return pd.read_csv(Path(os.environ[FOLDER_VARIABLE]) / "spectra" / f"{file}.csv")

    fixed = None
    if name == "tecator":
        meat = ms.datasets.tecator()
        X, Y = meat.loc[:, "a001":"a100"], meat[["fat", "protein"]]
        fixed = np.arange(len(X)) < TECATOR_TRAINING_ROWS
    elif name == "soil":
        soil = read("soil").dropna(subset=["Nt", "Ciso", "CEC"], how="all")
        X, Y, fixed = soil.iloc[:, 4:], soil.iloc[:, :3], soil["train"].to_numpy() == 1
    elif name == "gasoline":
        X = read("gasoline")
        Y = X.pop("octane").to_frame()
    elif name == "fermentation":
        X, Y = read("fermentation-spectra"), read("fermentation-glucose")
    else:
        X, Y = read(f"corn_{name[5:] or 'm5'}spec"), read("corn_propvals")
    for own, test in [split(len(X), s) for s in numbers] if fixed is None else [(fixed, ~fixed)]:
        yield X.iloc[own], Y.iloc[own], X.iloc[test], Y.iloc[test]


def pretreatments(x: Array) -> Iterator[Array]:
    for each in x, (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True):
        yield each
        yield from (savgol_filter(each, 15, 2, deriv=order) for order in (1, 2))


def tuned_pls(x: Array, y: Array, new_x: Array) -> Array:
    """For one constituent, on the rows that have it."""

    def path(x: Array, y: Array, new_x: Array, count: int) -> Array:
        """Predictions with 1 to `count` factors."""
        pls = PLSRegression(count, scale=False).fit(x, y)
        return np.asarray(y.mean() + (pls.transform(new_x) * pls.y_loadings_).cumsum(axis=1))

    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    folds = list(KFold(10, shuffle=True, random_state=0).split(x))
    count = min(MOST_FACTORS, len(folds[0][0]) - 1)
    squares = [
        sum(((path(z[a], y[a], z[b], count) - y[b, None]) ** 2).sum(axis=0) for a, b in folds)
        for z in pretreatments(x)
    ]
    best, factors = np.unravel_index(np.argmin(squares), (len(squares), count))
    z, new_z = (list(pretreatments(each))[best] for each in (x, new_x))
    return path(z, y, new_z, int(factors) + 1)[:, -1]


def evidence_networks(x: Array, y: Array, new_x: Array) -> Array:
    """What `select` makes of one constituent under the evidence prior."""
    model = ms.select(x[~np.isnan(y)], y[~np.isnan(y)], prior="evidence").model
    return model.predict(new_x)


def measure(name: str, numbers: range, memory: Memory, args: argparse.Namespace) -> pd.DataFrame:
    peers = {"pls": tuned_pls} | ({"networks": evidence_networks} if args.networks else {})
    rows = []
    for X, Y, new_X, new_Y in splits_of(name, numbers):
        clock, cpu = time.perf_counter(), time.process_time()
        result = ms.train(X, Y, test=(new_X, new_Y), threads=args.threads, bands=args.bands)
        seconds = {"seconds": time.perf_counter() - clock, "cpu": time.process_time() - cpu}
        chosen, coverage = result.recommended, result.test_coverage
        assert chosen.test_rmse is not None and chosen.rmse is not None and coverage is not None
        for j, output in enumerate(Y):
            row = {"set": name, "output": output, "rmse": chosen.test_rmse[j]}
            row |= {"stated": chosen.rmse[j], "rows": new_Y[output].count(), **seconds}
            row["inside"] = coverage[j] * row["rows"]
            for label, peer in peers.items():
                arrays = (each.to_numpy() for each in (X, Y[output], new_X))
                row[label] = ((memory.cache(peer)(*arrays) - new_Y[output]) ** 2).mean() ** 0.5
            rows.append(row)
    return pd.DataFrame(rows)


def report(runs: pd.DataFrame) -> None:
    """Errors are geometric means over the splits, and the totals over the constituents."""
    each = runs.groupby(["set", "output"], sort=False)
    peers = [name for name in ("pls", "networks") if name in runs]
    table = each[["rmse", "stated", *peers, "seconds", "cpu"]].agg(gmean)
    for peer in peers:
        table[f"over {peer}"] = table["rmse"] / table[peer]
    table["coverage"] = each["inside"].sum() / each["rows"].sum()
    print(table.to_string(float_format="{:.3g}".format))
    names = set(runs["set"]) & set(SETS) or set(runs["set"])
    table, runs = table[table.index.isin(names, 0)], runs[runs["set"].isin(names)]
    ratios = table["over pls"]
    print(f"RMSE over PLS's: {gmean(ratios):.3f}, at most {ratios.max():.3f}")
    if names - {"corn"}:
        print(f"Without corn: {gmean(ratios.drop('corn', errors='ignore')):.3f}")
    print(f"Stated RMSECV over test RMSE: {gmean(table['stated'] / table['rmse']):.3f}")
    print(f"Coverage of 95% intervals, pooled: {runs['inside'].sum() / runs['rows'].sum():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS + OTHER_SETS, default=SETS)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--bands", type=int)
    parser.add_argument("--cache", help="a folder that keeps the peers' results")
    parser.add_argument("--networks", action="store_true", help="add select's evidence prior")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ms.SelectionWarning)
    numbers = range(args.first_split, args.first_split + args.splits)
    memory = Memory(args.cache, verbose=0)
    report(pd.concat([measure(name, numbers, memory, args) for name in args.sets]))


if __name__ == "__main__":
    main()
