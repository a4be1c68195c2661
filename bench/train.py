"""Score ``train`` on the 17 tables, beside the stored scores of its peers and of the first release.

    MLPSELECT_BENCH_DATA=FOLDER python bench/train.py [TABLE ...] [--splits 3] [--ngboost | --arena]

FOLDER/suite/scores.csv has the peers. Each finished run is kept under build/bench/train/, so an
interrupted benchmark resumes. Delete a file to repeat its run.
"""

import argparse
import json
import resource
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mlpselect as ms
import suite
import tables
from accuracy_peers import score

RESULTS = Path(__file__).resolve().parents[1] / "build" / "bench" / "train"
RELEASE = "evidence"


def run_train(data: tables.TrainTest) -> dict[str, Any]:
    began = time.process_time()
    selection = ms.train(data.X_train, data.Y_train, threads=1)
    seconds, model = time.process_time() - began, selection.model
    densities = model.log_density(data.X_test, data.Y_test)
    predictions, bounds = model.predict(data.X_test), model.interval(data.X_test)
    stated = selection.recommended.fresh_rmse / data.Y_train.std(axis=0)
    return score(data.Y_train, data.Y_test, predictions, densities, *bounds)._asdict() | {
        "seconds": seconds,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "stated_rmse": stated.mean(),
        "test_values": data.Y_test.size,
        "verdict": selection.verdict,
        "warnings": [warning.code for warning in selection.warnings],
    }


def run_ngboost(data: tables.TrainTest) -> dict[str, Any]:
    """Its defaults, one model for each output, stopped early on a fifth of the rows."""
    from ngboost import NGBRegressor

    laws = []
    for y in data.Y_train.T:
        model = NGBRegressor(
            verbose=False, random_state=0, early_stopping_rounds=30, validation_fraction=0.2
        )
        model.fit(data.X_train, y)
        laws.append(model.pred_dist(data.X_test, max_iter=model.best_val_loss_itr + 1).dist)
    densities = sum(law.logpdf(y) for law, y in zip(laws, data.Y_test.T, strict=True))
    centre, lower, upper = (np.transpose([law.ppf(p) for law in laws]) for p in (0.5, 0.025, 0.975))
    return score(data.Y_train, data.Y_test, centre, densities, lower, upper)._asdict()


def report(names: list[str]) -> None:
    ours = pd.DataFrame(json.loads(path.read_text()) for path in RESULTS.glob("*.json"))
    stored = pd.read_csv(suite.folder() / "suite" / "scores.csv")
    runs = pd.concat([ours, stored.rename(columns={"relative_rmse": "rmse"})])
    done = ours.loc[(ours.peer == "train") & ours.table.isin(names), ["table", "split"]]
    means = runs.merge(done).groupby(["peer", "table"]).mean(numeric_only=True)
    own, release = means.loc["train"], means.loc[RELEASE]
    best = means.rmse.drop(["train", RELEASE, "ngboost"], errors="ignore").groupby("table").min()
    comparable = ~own.index.isin(suite.FEW_VALUES)
    table = pd.DataFrame(
        {
            "RMSE / best peer": own.rmse / best,
            "release": release.rmse / best,
            "density gain": (own.log_density - release.log_density).where(comparable),
            "coverage": own.coverage,
            "stated / test": own.stated_rmse / own.rmse,
            "CPU s": own.seconds,
        }
    )
    if "ngboost" in means.index:
        gain = own.log_density - means.loc["ngboost"].log_density.reindex(own.index)
        table["over NGBoost"] = gain.where(comparable)
    print(table.round(3).to_string())
    aside = table.index.isin(suite.KEPT_ASIDE)
    for title, part in ("development", table[~aside]), ("kept aside", table[aside]), ("all", table):
        ratios = np.exp(np.log(part[["RMSE / best peer", "release", "stated / test"]]).mean())
        print(
            f"{title}: {ratios.round(3).to_dict()}, median density gain "
            f"{part['density gain'].median():.2f}, {part['CPU s'].sum():.0f} s of CPU"
        )
    print(f"peak memory {ours.megabytes.max():.0f} MB")


def report_arena() -> None:
    peers = pd.read_csv(suite.folder() / "arena" / "scores.csv").set_index(["peer", "table"]).rmse
    rows = {}
    for name, theirs in peers["TabPFN-3"].items():
        X, Y, X_test, Y_test = suite.arena(str(name))
        began = time.process_time()
        model = ms.train(X, Y, threads=1).model
        seconds, (lower, upper) = time.process_time() - began, model.interval(X_test)
        rmse = np.sqrt(np.mean((model.predict(X_test) - Y_test) ** 2))
        held = np.mean((lower <= Y_test) & (upper >= Y_test))
        rows[name] = {"RMSE": rmse, "over TabPFN-3": rmse / theirs, "coverage": held, "s": seconds}
    print((table := pd.DataFrame(rows).T).round(3).to_string())
    print(f"geometric mean: {np.exp(np.log(table['over TabPFN-3']).mean()):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(suite.OUTPUTS))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--ngboost", action="store_true", help="run that peer, and not train")
    parser.add_argument("--arena", action="store_true", help="only TabArena's three tables")
    arguments = parser.parse_args()
    names = arguments.tables or list(suite.OUTPUTS)
    peer, run = ("ngboost", run_ngboost) if arguments.ngboost else ("train", run_train)
    warnings.simplefilter("ignore", ms.SelectionWarning)
    if arguments.arena:
        return report_arena()
    RESULTS.mkdir(parents=True, exist_ok=True)
    for number in range(arguments.splits):
        for name in names:
            if not (path := RESULTS / f"{name}-{number}-{peer}.json").exists():
                record = {"table": name, "split": number, "peer": peer}
                path.write_text(json.dumps(record | run(suite.split(name, number)), indent=2))
    report(names)


if __name__ == "__main__":
    main()
