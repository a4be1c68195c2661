"""Compare ``Model.compact()`` with the model from ``train`` that it imitates, on public tables.

    MLPSELECT_BENCH_DATA=FOLDER python bench/compact.py [TABLE ...] [--models FOLDER]

The folder of models holds TABLE.model, trained on split 0. Without it, each is trained here.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mlpselect as ms
import spectra
import suite
import tables


def split(name: str) -> tables.TrainTest:
    if name in suite.OUTPUTS:
        return suite.split(name, 0)
    return tables.TrainTest(*next(spectra.splits_of(name, range(1))))


def model_for(name: str, folder: Path | None) -> ms.Model:
    if folder:
        return ms.load(folder / f"{name}.model")
    data = split(name)
    return ms.train(data.X_train, data.Y_train, threads=1).model


def measure(name: str, folder: Path | None) -> dict[str, object]:
    model, data = model_for(name, folder), split(name)
    began = time.process_time()
    small = model.compact()
    seconds = time.process_time() - began
    before, after = (each.score(data.X_test, data.Y_test) for each in (model, small))
    widths = [np.subtract(*each.interval(data.X_test)) for each in (model, small)]
    gaps = (small.predict(data.X_test) - model.predict(data.X_test)) / before.rmse.to_numpy()
    return {
        "table": name,
        "hidden": "x".join(map(str, small.network.hidden)) or "0",
        "weights": small.n_parameters,
        "stated_loss": small.network.loss,
        "rmse_rise": (after.rmse / before.rmse).mean() - 1,
        "worst_rise": (after.rmse / before.rmse).max() - 1,
        "gap": np.sqrt((gaps**2).mean()),  # between the predictions, in RMSEs
        "width_ratio": np.median(widths[1] / widths[0]),
        "coverage_before": before.coverage.mean(),
        "coverage_after": after.coverage.mean(),
        "seconds": seconds,
    }


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", default=[*suite.OUTPUTS, *spectra.SETS])
    parser.add_argument("--models", type=Path)
    warnings.simplefilter("ignore", ms.SelectionWarning)
    return parser


def report(rows: list[dict[str, object]]) -> None:
    results = pd.DataFrame(rows).set_index("table")
    results = pd.concat([results, results.median(numeric_only=True).to_frame("median").T])
    print(results.to_string(na_rep="", float_format="{:.4g}".format))


if __name__ == "__main__":
    given = parser_for(__doc__).parse_args()
    report([measure(name, given.models) for name in given.tables])
