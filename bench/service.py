"""A calibration in service: transfer against PLS with its best correction, and planted faults.

    python bench/service.py transfer [--splits 3] [--samples 15] [--bands N] [--cache FOLDER]
    python bench/service.py faults [--splits 3] [--cache FOLDER]

The data are those of bench/spectra.py, with corn_mp5spec.csv and corn_mp6spec.csv.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from joblib import Memory
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist
from scipy.stats import gmean

import mlpselect as ms
from spectra import SETS, splits_of, tuned_pls
from tables import Array

INSTRUMENTS = ("mp5", "mp6")
PDS_WINDOWS, PDS_FACTORS = (1, 5, 11, 21), 3
BUMP, BUMP_WIDTH, WRONG_BY = 0.03, 60, 1.0


def trained(X: pd.DataFrame, Y: pd.DataFrame, bands: int | None = None) -> ms.Selection:
    return ms.train(X, Y, threads=1, bands=bands)


def kennard_stone(x: Array, count: int) -> list[int]:
    distances = cdist(x, x)
    chosen = [int(row) for row in np.unravel_index(distances.argmax(), distances.shape)]
    while len(chosen) < count:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return chosen


def standardised(old: Array, new: Array, x: Array) -> Iterator[tuple[str, Array]]:
    """The new instrument's `x` after each usual standardisation, learnt from `old` and `new`."""
    mean, x = old.mean(axis=0), x - new.mean(axis=0)
    yield "none", x + new.mean(axis=0)
    old, new = old - mean, new - new.mean(axis=0)
    yield "offset", x + mean
    yield "DS", x @ np.linalg.pinv(new, 1e-10) @ old + mean
    for window in PDS_WINDOWS:
        # A PLS model for each channel, all at once: 700 of scikit-learn's would take minutes.
        rows = np.pad(np.vstack([new, x]), [(0, 0), (window // 2, window // 2)])
        rest, moved, few = sliding_window_view(rows, window, axis=1), mean, len(new)
        for factors in range(1, min(PDS_FACTORS, window) + 1):
            t = np.einsum("npw,pw->np", rest, np.einsum("npw,np->pw", rest[:few], old))
            t /= np.linalg.norm(t[:few], axis=0)
            rest = rest - t[:, :, None] * np.einsum("npw,np->pw", rest[:few], t[:few])
            moved = moved + t[few:] * (t[:few] * old).sum(axis=0)
            yield f"PDS {window}/{factors}", moved


def corrected_pls(x: Array, y: Array, few: list[int], scans: dict[str, Array]) -> dict:
    """Predictions under each standardisation: alone, with a bias, and with a slope too.

    Each instrument's scans are the transfer samples and then the test samples.
    """
    versions = {
        (instrument, name): moved
        for instrument, rows in scans.items()
        for name, moved in standardised(x[few], rows[: len(few)], rows)
    }
    found = {}
    for j, values in enumerate(y.T):
        predicted = tuned_pls(x, values, np.vstack([*versions.values()])).reshape(len(versions), -1)
        for (instrument, name), each in zip(versions, predicted, strict=True):
            own, rest = np.split(each, [len(few)])
            line = np.polyfit(own, values[few], 1)
            found[instrument, j, name] = rest
            found[instrument, j, f"{name} + bias"] = rest + (values[few] - own).mean()
            found[instrument, j, f"{name} + slope"] = np.polyval(line, rest)
    return found


def transfers(numbers: range, cache: Callable, args: argparse.Namespace) -> None:
    ours, theirs = [], []
    for s in numbers:
        X, Y, _, truth = next(splits_of("corn", range(s, s + 1)))
        model, few = cache(trained)(X, Y, args.bands).model, kennard_stone(X.values, args.samples)
        scans = {}
        for instrument in INSTRUMENTS:
            new, _, later, _ = next(splits_of(f"corn-{instrument}", range(s, s + 1)))
            new, old, lab = new.iloc[few], X.iloc[few], Y.iloc[few]
            models = {
                "no transfer": model,
                "reference values": model.transfer(new, lab),
                "pairs": model.transfer(new, X_original=old),
                "both": model.transfer(new, lab, X_original=old),
            }
            for way, each in models.items():
                figures = each.score(later, truth).assign(outside=each.outside(later).mean())
                ours.append(figures.assign(instrument=instrument, way=way))
            scans[instrument] = np.vstack([new, later])
        theirs += [
            (instrument, Y.columns[j], way, ((values - truth.values[:, j]) ** 2).mean() ** 0.5)
            for (instrument, j, way), values in cache(corrected_pls)(
                X.values, Y.values, few, scans
            ).items()
        ]
    runs = pd.concat(ours)
    peers = pd.DataFrame(theirs, columns=["instrument", "output", "way", "rmse"])
    table, pls = (
        each.pivot_table("rmse", ["instrument", "output"], "way", gmean, sort=False)
        for each in (runs, peers)
    )
    # The peer's correction is chosen on the test rows, which favours it.
    best = pls.apply(gmean).idxmin()
    table[f"PLS, {best}"], table["PLS, best for each"] = pls[best], pls.min(axis=1)
    table["which"] = pls.idxmin(axis=1)
    print(table.to_string(float_format="{:.3g}".format))
    print(table.drop(columns="which").groupby("instrument").agg(gmean).round(3).to_string())
    runs["stated"] = runs["expected_rmse"] / runs["rmse"]
    totals = {"coverage": "mean", "outside": "mean", "stated": gmean}
    print(runs.groupby("way", sort=False).agg(totals).round(3).to_string())


def with_bump(X: pd.DataFrame, start: float) -> pd.DataFrame:
    at = X.columns.astype(float).to_numpy()
    return X + BUMP * ((start <= at) & (at < start + BUMP_WIDTH))


def faults(numbers: range, cache: Callable, args: argparse.Namespace) -> None:
    """Each split has its bump elsewhere, and its wrong value in another constituent."""
    for s, (X, Y, later, _) in zip(numbers, splits_of("corn", numbers), strict=True):
        generator, X, Y = np.random.default_rng([s, 1]), X.copy(), Y.copy()
        (bumped, wrong), start = generator.permutation(len(X))[:2], generator.uniform(1100, 2440)
        X.iloc[bumped] = with_bump(X, start).iloc[bumped]
        Y.iloc[wrong, j := (3 - s) % 4] += WRONG_BY
        result = cache(trained)(X, Y)
        found = result.screen().set_index("row")["finding"]
        print(
            f"corn, split {s}: bump at {start:.0f} nm: {found.get(bumped, 'missed')}; "
            f"{Y.columns[j]}: {found.get(wrong, 'missed')}; "
            f"{len(found.index.difference([bumped, wrong]))} of {len(X) - 2} others listed; "
            f"outside: {result.model.outside(with_bump(later, start)).sum()} of {len(later)} "
            f"later spectra with that bump, {result.model.outside(later).sum()} without"
        )
    for name in args.sets:
        for X, Y, _, _ in splits_of(name, numbers):
            counts = cache(trained)(X, Y, None).screen()["finding"].value_counts()
            print(f"{name} as it is: {counts.sum()} of {len(X)} listed {counts.to_dict()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["transfer", "faults"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--samples", type=int, default=15)
    parser.add_argument("--bands", type=int)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    parser.add_argument("--cache", help="a folder that keeps the models and the peer's results")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ms.SelectionWarning)
    numbers = range(args.first_split, args.first_split + args.splits)
    run = transfers if args.part == "transfer" else faults
    run(numbers, Memory(args.cache, verbose=0).cache, args)


if __name__ == "__main__":
    main()
