"""The 17 public tables of the accuracy benchmark, read from MLPSELECT_BENCH_DATA."""

import os
from pathlib import Path

import pandas as pd

import tables

# The number of outputs, which are the last columns.
OUTPUTS = {
    "slump": 3, "yacht": 1, "energy": 2, "snar": 1, "p3ht": 1, "lnp3": 3, "buchwald": 1, "cpus": 1,
    "diabetes": 1, "wine_red": 1, "wq": 14, "concrete": 1, "suzuki_i": 2, "fullerenes": 1,
    "hplc": 1, "redoxmers": 3, "protein": 1,
}  # fmt: skip
# These took no part in the design of `train`.
KEPT_ASIDE = ("concrete", "suzuki_i", "fullerenes", "hplc", "redoxmers", "protein")
# A density can pile up on an output's few values, so these are compared by RMSE alone.
FEW_VALUES = ("wine_red", "wq")


def folder() -> Path:
    if tables.FOLDER_VARIABLE not in os.environ:
        raise tables.MissingTableError(f"name the tables' folder in {tables.FOLDER_VARIABLE}.")
    return Path(os.environ[tables.FOLDER_VARIABLE])


def arena(name: str) -> tables.TrainTest:
    """One of TabArena's tables, on the fold for which its peers' scores are published."""
    frame = pd.read_csv(folder() / "arena" / f"{name}.csv")
    is_test, Y = frame.pop("test").to_numpy(bool), frame.pop(frame.columns[-1]).to_numpy()[:, None]
    return tables.TrainTest(frame[~is_test], Y[~is_test], frame[is_test], Y[is_test])


def split(name: str, number: int) -> tables.TrainTest:
    place = folder() if name in tables.PUBLIC_TABLES else folder() / "suite"
    values = pd.read_csv(place / f"{name}.csv").to_numpy(float)
    X, Y = values[:, : -OUTPUTS[name]], values[:, -OUTPUTS[name] :]
    train, test = tables.split(len(X), number)
    return tables.TrainTest(X[train], Y[train], X[test], Y[test])
