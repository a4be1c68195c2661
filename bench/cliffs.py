"""Tables on which a threshold could switch `train`'s method, from both sides of it.

    python bench/cliffs.py [--seeds 5] [CASE ...]

Each line gives the RMSE on new rows, as the mean and the worst over the seeds, and the seconds.
tests/train/test_cliffs.py holds one seed of each to the right value.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mlpselect as ms

NEW_ROWS = 1_000


class Case(NamedTuple):
    """The last NEW_ROWS rows are for testing."""

    X: pd.DataFrame
    y: Any

    def train(self, **options: Any) -> ms.Selection:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ms.train(self.X[:-NEW_ROWS], self.y[:-NEW_ROWS], **options)

    def error(self, model: ms.Model) -> float:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            errors = model.predict(self.X[-NEW_ROWS:]) - self.y[-NEW_ROWS:]
        return float(np.sqrt(np.mean(errors**2)))


def smooth(rng: np.random.Generator, rows: int, noise: float) -> Case:
    X = pd.DataFrame(rng.uniform(-2, 2, (rows + NEW_ROWS, 3)), columns=["a", "b", "c"])
    return Case(X, (np.sin(2 * X.a) + 0.5 * X.b + rng.normal(0, noise, len(X))).to_numpy())


def levels(seed: int, count: int, rows: int = 600) -> Case:
    """Two categories, whose levels' effects have a deviation of 0.7. The noise is 0.2."""
    X, y = smooth(rng := np.random.default_rng(seed), rows, 0.2)
    for name in ("site", "maker"):
        own = rng.integers(count, size=len(X))
        X[name], y = [f"{name[0]}{k}" for k in own], y + rng.normal(0, 0.7, count)[own]
    return Case(X, y)


def gaps(seed: int, shift: float, has_indicator: bool = False) -> Case:
    """Two inputs are missing in a quarter of the rows each. Where b is, y is `shift` higher."""
    X, y = smooth(rng := np.random.default_rng(seed), 300, 0.3)
    is_gap = rng.random((2, len(X))) < 0.25
    X = X.assign(b=X.b.mask(is_gap[0]), c=X.c.mask(is_gap[1]))
    return Case(X.assign(lacks=1.0 * is_gap[0]) if has_indicator else X, y + shift * is_gap[0])


def sensors(seed: int, is_shuffled: bool) -> Case:
    """36 independent inputs in three blocks of like means."""
    rng = np.random.default_rng(seed)
    z = rng.standard_normal((200 + NEW_ROWS, 36))
    y = z[:, 3] + np.sin(2 * z[:, 17]) + z[:, 30] * z[:, 3] + rng.normal(0, 0.3, len(z))
    x = z + np.repeat([20, 80, 300], 12)
    return Case(pd.DataFrame(x[:, rng.permutation(36)] if is_shuffled else x), y)


def far_cell(seed: int, value: float = 150) -> Case:
    case = smooth(np.random.default_rng(seed), 100, 0.3)
    case.X.loc[16, "b"] = value
    return case


CASES: dict[str, dict[str, Callable[[int], Case]]] = {
    "levels": {str(n): partial(levels, count=n) for n in (10, 14, 25, 50, 70, 80, 200, 1_000)},
    "long": {"1,000 levels, 3,000 rows": partial(levels, count=1_000, rows=3_000)},
    "gaps": {
        "for a reason": partial(gaps, shift=3),
        "with an indicator": partial(gaps, shift=3, has_indicator=True),
        "at random": partial(gaps, shift=0),
    },
    "sensors": {
        "in blocks": partial(sensors, is_shuffled=False),
        "shuffled": partial(sensors, is_shuffled=True),
    },
    "far-cell": {"150": far_cell, "1.5": partial(far_cell, value=1.5)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    for name in args.cases:
        for side, make in CASES[name].items():
            start, cases = time.process_time(), [make(seed) for seed in range(args.seeds)]
            fits = [case.train(threads=1) for case in cases]
            seconds = (time.process_time() - start) / args.seeds
            errors = [case.error(fit.model) for case, fit in zip(cases, fits, strict=True)]
            blind = sum(any(each.code == "no_signal" for each in fit.warnings) for fit in fits)
            print(
                f"{name:9}{side:25}{np.mean(errors):7.3f}{max(errors):7.3f}{seconds:7.1f} s"
                + f"  no signal in {blind}" * bool(blind)
            )


if __name__ == "__main__":
    main()
