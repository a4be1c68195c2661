"""The error that `train` states on repeated scans, against that on held-back soils.

    python bench/scans.py [--repeats 3]

MLPSELECT_BENCH_DATA names a folder whose `spectra` holds soil-opus/ and soil-opus-lab.csv: 40
soils, each scanned three times (P. Baumann, ETH Zürich;
philipp-baumann/simplerspec-read-filter-transform). Each repeat holds back every soil once, 8 at a
time, and trains on the other 32.
"""

from __future__ import annotations

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mlpselect as ms
from tables import FOLDER_VARIABLE

TARGETS = ["C", "N", "clay"]
FOLDS = 5


def held_back(table: pd.DataFrame, soils: np.ndarray) -> pd.DataFrame:
    """For each of those soils and each constituent: squared errors, and if the interval held."""
    is_held = table["sample"].isin(soils)
    X = table.drop(columns=table.attrs["references"]).set_index("sample")
    Y = table.set_index("sample")[TARGETS]
    result = ms.train(X[~is_held.to_numpy()], Y[~is_held.to_numpy()])
    stated = result.figures().query("set == 'cross-validation'").set_index("output")["rmse"]
    X, Y = X[is_held.to_numpy()], Y[is_held.to_numpy()]
    means, truth = result.model.predict_frame(X, groups=X.index), Y.groupby("sample").first()
    single = ((result.model.predict_frame(X)[TARGETS] - Y) ** 2).groupby("sample").mean()
    return pd.concat(
        pd.DataFrame(
            {
                "constituent": name,
                "stated": stated[name] ** 2,
                "one scan": single[name],
                "mean of scans": (means[name] - truth[name]) ** 2,
                "spread": means[f"{name}_spread"] ** 2,
                "coverage": (means[f"{name}_lower"] - truth[name]).le(0)
                & (means[f"{name}_upper"] - truth[name]).ge(0),
                "outside": means["outside"],
            }
        )
        for name in TARGETS
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, folder = parser.parse_args().repeats, Path(os.environ[FOLDER_VARIABLE]) / "spectra"
    warnings.simplefilter("ignore", ms.SelectionWarning)
    table = ms.read_table(folder / "soil-opus", join=folder / "soil-opus-lab.csv")
    soils = table["sample"].unique().tolist()
    rows = pd.concat(
        held_back(table, fold).assign(repeat=repeat)
        for repeat in range(repeats)
        for fold in np.array_split(np.random.default_rng(repeat).permutation(soils), FOLDS)
    )
    for by in (["repeat", "constituent"], ["constituent"]):
        figures = rows.groupby(by).mean()
        figures[["stated", "one scan", "mean of scans", "spread"]] **= 0.5
        figures["stated / mean of scans"] = figures["stated"] / figures["mean of scans"]
        print(figures.drop(columns="repeat", errors="ignore").round(3).to_string())


if __name__ == "__main__":
    main()
