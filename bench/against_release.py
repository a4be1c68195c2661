"""Calls beside the same calls of an earlier commit: their seconds, choices and test scores.

    MLPSELECT_BENCH_DATA=FOLDER python bench/against_release.py [CASE ...] [--seeds 5]

The commit is built once, under build/bench/. The two take turns on each case, each in a process of
its own and on one thread. Times are CPU times, without imports.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mlpselect as ms
import suite
import tables

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "b2fe74c"


def curve(rows: int, seed: int) -> tables.TrainTest:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows + 500, 2))
    Y = np.tanh(2 * X[:, :1] - X[:, 1:]) + 0.1 * rng.standard_normal((len(X), 1))
    return tables.TrainTest(X[:rows], Y[:rows], X[rows:], Y[rows:])


def table_for(name: str, seed: int) -> tables.TrainTest:
    if name == "teacher":
        return tables.TrainTest(*tables.teacher(500, seed), *tables.teacher(2000, seed + 1000))
    if name == "tecator":
        return tables.tecator()
    return curve(int(name), seed) if name.isdigit() else suite.split(name, seed)


# A case is CALL:TABLE, where a number stands for so many rows of one curve. The calls in BATCHES
# take TABLESxROWS.
CALLS = {
    "select4": lambda X, Y, **options: ms.select(X, Y, range(4), **options),
    "select8": lambda X, Y, **options: ms.select(X, Y, range(8), **options),
    "search": ms.select,
    "evidence": lambda X, Y, **options: ms.select(X, Y, prior="evidence", **options),
    "train": ms.train,
    "fit": lambda X, Y, **options: ms.fit(X, Y, 3, **options),
    "cross_validate": lambda X, Y, model, **options: ms.cross_validate(model, X, Y, **options),
    "assess": lambda X, Y, **options: ms.assess(X, Y, range(4), **options),
    "eliminate": lambda X, Y, **options: ms.eliminate_inputs(X, Y, 3, **options),
}
BATCHES = {"many4": {"candidates": range(4)}, "many_train": {"train": True}}
CASES = [
    *("select4:40", "select8:tecator", "select8:concrete", "select8:teacher", "cross_validate:500"),
    *("search:40", "search:tecator", "search:concrete", "evidence:concrete", "train:concrete"),
    *("many4:1000x40", "many_train:40x60"),
]


def built(commit: str) -> Path:
    if not (folder := ROOT / "build" / "bench" / commit).exists():
        source = f"git+{ROOT.as_uri()}@{commit}"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*pip, folder, source], check=True)
    return folder


def run_batch_here(call: str, count: int, rows: int) -> None:
    """Prints a table's share of the time. Its RMSE and density are those of the fresh folds."""
    frames = [
        pd.DataFrame(np.hstack(curve(rows, seed)[:2]), columns=["a", "b", "y"])
        for seed in range(count)
    ]
    ms.select_many(frames[:1], "y", threads=1, **BATCHES[call])  # for the imports
    began = time.process_time()
    summary = ms.select_many(frames, "y", threads=1, **BATCHES[call])
    summary["s"] = (time.process_time() - began) / count
    names = {"model_held_out_rmse_y": "RMSE", "fresh_u": "density", "recommended": "chose"}
    print(summary[["s", *names]].rename(columns=names).to_json(orient="records"))


def run_here(case: str, seeds: int) -> None:
    warnings.simplefilter("ignore", ms.SelectionWarning)
    (call, name), rows = case.split(":"), []
    if call in BATCHES:
        return run_batch_here(call, *map(int, name.split("x")))
    for seed in [0, *range(seeds)]:  # the first is for the imports
        X, Y, X_test, Y_test = table_for(name, seed) if rows else curve(40, 0)
        options = {"seed": seed, "threads": 1}
        if case == "select8:tecator" and rows:
            options["components"] = tables.TECATOR_COMPONENTS
        if call == "cross_validate":
            options["model"] = ms.fit(X, Y, 1, **options)
        began = time.process_time()
        result = CALLS[call](X, Y, **options)
        row = {"s": time.process_time() - began, "RMSE": np.nan, "density": np.nan, "chose": ""}
        if isinstance(model := getattr(result, "model", result), ms.Model):
            errors = (model.predict(X_test) - Y_test) / Y.std(axis=0)
            row["RMSE"], row["chose"] = np.sqrt((errors**2).mean(axis=0)).mean(), str(model.network)
            row["density"] = model.log_density(X_test, Y_test).mean()
        rows.append(row)
    print(json.dumps(rows[1:]))


def output_of(script: str, arguments: list[str], package: Path | None) -> Any:
    """The JSON that a script prints on one thread, with the package in that folder or this one."""
    variables = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    variables |= {"PYTHONPATH": str(package.resolve())} if package else {}
    child = [sys.executable, script, *arguments]
    return json.loads(subprocess.check_output(child, env=os.environ | variables))


def compare(case: str, seeds: int, release: Path) -> dict[str, float]:
    given = ["--child", case, "--seeds", str(seeds)]
    then, now = (pd.DataFrame(output_of(__file__, given, each)) for each in (release, None))
    gains = now["density"] - then["density"]
    return {
        "then, ms": 1000 * then["s"].mean(),
        "now, ms": 1000 * now["s"].mean(),
        "times as fast": then["s"].sum() / now["s"].sum(),
        "same choice": (now["chose"] == then["chose"]).mean(),
        "RMSE ratio": now["RMSE"].mean() / then["RMSE"].mean(),
        "± ratio": (now["RMSE"] - then["RMSE"]).sem() / then["RMSE"].mean(),
        "density gain": gains.mean(),
        "± gain": gains.sem(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--built", type=Path, help="a folder that already holds the other package")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return run_here(arguments.child, arguments.seeds)
    release = arguments.built or built(arguments.commit)
    rows = {case: compare(case, arguments.seeds, release) for case in arguments.cases}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
