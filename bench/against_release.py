"""The evidence search and ``train`` beside the evidence search of an earlier commit.

    MLPSELECT_BENCH_DATA=FOLDER python bench/against_release.py [TABLE ...] [--splits 3]

The commit is built once, under build/bench/. The three take turns on each split, each in a process
of its own and on one thread.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import mlpselect as ms
import suite

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "42343a6"


def built(commit: str) -> Path:
    if not (folder := ROOT / "build" / "bench" / commit).exists():
        source = f"git+{ROOT.as_uri()}@{commit}"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*pip, folder, source], check=True)
    return folder


def run_here(call: str, table: str, number: str) -> None:
    warnings.simplefilter("ignore", ms.SelectionWarning)
    X, Y, X_test, Y_test = suite.split(table, int(number))
    fit, options = (ms.train, {}) if call == "train" else (ms.select, {"prior": "evidence"})
    fit(*np.random.default_rng(0).normal(size=(2, 20)), threads=1)  # for the imports
    began = time.process_time()
    model = fit(X, Y, threads=1, **options).model
    seconds = time.process_time() - began
    rmse = np.sqrt(np.mean((model.predict(X_test) - Y_test) ** 2, axis=0)) / Y.std(axis=0)
    print(json.dumps([seconds, rmse.mean(), model.log_density(X_test, Y_test).tolist()]))


def compare(table: str, splits: int, release: Path) -> dict[str, float]:
    calls = {"release": {"PYTHONPATH": str(release)}, "evidence": {}, "train": {}}
    runs = {call: [] for call in calls}
    for number in range(splits):
        for call, variables in calls.items():
            child = [sys.executable, __file__, "--child", call, table, str(number)]
            environment = os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"}
            runs[call].append(json.loads(subprocess.check_output(child, env=environment)))
    seconds, rmse, densities = (
        {call: np.hstack([run[place] for run in own]) for call, own in runs.items()}
        for place in range(3)
    )
    row = {f"{call} s": own.mean() for call, own in seconds.items()}
    for call in "evidence", "train":
        gains = densities[call] - densities["release"]
        row[f"{call} RMSE"] = rmse[call].mean() / rmse["release"].mean()
        row[f"{call} gain"], row[f"{call} ±"] = gains.mean(), gains.std() / len(gains) ** 0.5
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(suite.OUTPUTS))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return run_here(*arguments.child)
    release = built(arguments.commit)
    rows = pd.DataFrame({n: compare(n, arguments.splits, release) for n in arguments.tables}).T
    print(rows.round(3).to_string())
    for call in "evidence", "train":
        speed = rows["release s"].sum() / rows[f"{call} s"].sum()
        print(f"{call}: {speed:.2f} times as fast, {gmean(rows[f'{call} RMSE']):.3f} of the RMSE")


if __name__ == "__main__":
    main()
