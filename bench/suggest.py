"""Compare ``suggest`` with BoTorch and random search, in batches of 5 from shared first runs.

    MLPSELECT_BENCH_DATA=FOLDER python bench/suggest.py [CAMPAIGN ...] [--seeds 20] [--method M]

Run it once for each method. ``--method botorch`` needs botorch and pandas, but not mlpselect, so
it can have an environment of its own. Each finished campaign is kept under build/bench/suggest/,
so an interrupted benchmark resumes. Delete a file to repeat it.

Regret is how far the best run so far, without its noise, is from the best that is possible.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from campaigns import BATCH, CAMPAIGNS, KEPT_ASIDE, Campaign

RESULTS = Path(__file__).resolve().parents[1] / "build" / "bench" / "suggest"
Method = Callable[[Campaign, pd.DataFrame, np.ndarray, int], pd.DataFrame]


def load_method(name: str) -> Method:
    if name == "random":
        return lambda campaign, done, y, seed: campaign.random_runs(BATCH, done, [seed, 2])
    if name == "botorch":
        from peers.bayesian_optimisation import next_runs

        return next_runs
    import mlpselect as ms

    def suggested(campaign: Campaign, done: pd.DataFrame, y: np.ndarray, seed: int) -> pd.DataFrame:
        if campaign.pool is not None:
            where = {"candidates": campaign.pool.drop(done.index)}
        else:
            budget = [" + ".join(campaign.shared_budget) + " <= 1"] * bool(campaign.shared_budget)
            where = {"space": campaign.space, "constraints": budget}
        results = pd.DataFrame({"y": y}, done.index)
        runs = ms.suggest(done, results, {"y": "min"}, n=BATCH, seed=seed, threads=1, **where)
        return runs[done.columns]

    return suggested


def run(campaign: Campaign, method: Method, seed: int) -> dict[str, list[float]]:
    done = campaign.random_runs(campaign.first_runs, None, [seed, 0])
    n_runs = campaign.first_runs + BATCH * campaign.rounds
    noise = campaign.noise * np.random.default_rng([seed, 1]).standard_normal(n_runs)
    regrets, seconds = [], []
    for number in range(campaign.rounds):
        y, began = campaign.truth(done) + noise[: len(done)], time.process_time()
        runs = method(campaign, done, y, 100 * seed + number)
        seconds.append(time.process_time() - began)
        done = pd.concat([done, runs], ignore_index=campaign.pool is None)
        regrets.append(float(campaign.truth(done).min() - campaign.best))
    return {"regrets": regrets, "seconds": seconds}


def report(names: list[str]) -> None:
    runs = pd.DataFrame(json.loads(path.read_text()) for path in RESULTS.glob("*.json"))
    runs = runs.assign(regret=runs.regrets.map(np.mean), seconds=runs.seconds.map(np.mean))
    paired = runs[runs.campaign.isin(names)].pivot(
        index=["campaign", "seed"], columns="method", values=["regret", "seconds"]
    )
    paired = paired.dropna().groupby("campaign")
    means = paired.mean()
    table = means.regret.join(paired.sem().regret, rsuffix=" s.e.").assign(seeds=paired.size())
    if {"mlpselect", "botorch"} <= set(table):
        table["regret ratio"] = table.mlpselect / table.botorch
        table["s a batch"], table["BoTorch's"] = means.seconds.mlpselect, means.seconds.botorch
        aside = table.index.isin(KEPT_ASIDE)
        for title, part in ("development", ~aside), ("kept aside", aside), ("all", aside | ~aside):
            ratio = np.exp(np.log(table["regret ratio"][part]).mean())
            print(f"{title}: regret is {ratio:.2f} of BoTorch's in geometric mean")
    print(table.to_string(float_format="{:.3g}".format))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("campaigns", nargs="*", metavar="CAMPAIGN", help=", ".join(CAMPAIGNS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--method", choices=["mlpselect", "botorch", "random"], default="mlpselect")
    arguments = parser.parse_args()
    names, method = arguments.campaigns or list(CAMPAIGNS), load_method(arguments.method)
    warnings.simplefilter("ignore")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for seed in range(arguments.seeds):
        for name in names:
            if not (path := RESULTS / f"{name}-{seed}-{arguments.method}.json").exists():
                record = {"campaign": name, "seed": seed, "method": arguments.method}
                path.write_text(json.dumps(record | run(CAMPAIGNS[name](), method, seed)))
    report(names)


if __name__ == "__main__":
    main()
