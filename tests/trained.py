"""Small tables for `train`, and its results on them, which the tests share."""

import warnings
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
from mlpselect._selection import line_up

QUICK = {"folds": 3, "threads": 1}
LIMITS = {"yield": (0, 100)}


def train(*arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        return ms.train(*arguments, **QUICK | keywords)


@contextmanager
def small_networks():
    """All networks of the line-up become one small one, which makes `train` ten times as quick."""

    def small(each):
        if isinstance(each, tuple):
            return tuple(dict.fromkeys(map(small, each)))
        is_network = isinstance(each, ms.Network) and each.hidden
        return ms.Network(3, prior="evidence", noise=each.noise) if is_network else each

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        for name in filter(str.isupper, vars(line_up)):
            patch.setattr(line_up, name, small(getattr(line_up, name)))
        yield


def quick_train(*arguments, **keywords):
    with small_networks():
        return train(*arguments, **keywords)


def reaction(n=60, seed=0):
    """About a third of the yields lie exactly on 0 or on 100."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"heat": rng.uniform(30, 110, n), "minutes": rng.uniform(1, 10, n)})
    reached = 130 * np.tanh(X.minutes * np.exp((X.heat - 110) / 20) / 3) - 15
    return X, pd.DataFrame({"yield": np.clip(reached + rng.normal(0, 3, n), 0, 100)})


def decades(n=60, seed=0):
    """One input spans six decades, and one output has multiplicative noise."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, n))
    X = pd.DataFrame({"dose": 1000**a, "ph": 7 + b, "kind": rng.choice(["p", "q"], n)})
    count = np.exp(2 * a + 1.5 * b + 0.1 * rng.normal(size=n))
    shift = np.sin(2 * a) - b**2 + (X.kind == "q") / 2 + 0.1 * rng.normal(size=n)
    return X, pd.DataFrame({"count": count, "shift": shift})


def duplicates(n=72, seed=0, gaps=0.25):
    """Each sample was run twice. Some outputs were not measured."""
    rng = np.random.default_rng(seed)
    x = np.repeat(rng.uniform(-2, 2, (n // 2, 2)), 2, axis=0)
    y = np.tanh(2 * x[:, :1] - x[:, 1:]) * [1, -2] + 0.1 * rng.normal(size=(n, 2))
    y += 0.1 * np.repeat(rng.normal(size=(n // 2, 2)), 2, axis=0)
    rows = np.flatnonzero(rng.random(n) < 2 * gaps)
    y[rows, rng.integers(2, size=len(rows))] = np.nan
    return pd.DataFrame(x, columns=["a", "b"]), pd.DataFrame(y, columns=["u", "v"])


CASES = {
    "limited": (reaction, {"limits": LIMITS}),
    "skewed": (decades, {}),
    "gaps": (duplicates, {"noise": "student", "weights": np.resize([1.0, 1, 2, 2], 72)}),
}


def new_rows(name, n=400):
    return CASES[name][0](n, 1)


@cache
def result(name):
    make, keywords = CASES[name]
    return quick_train(*make(), test=new_rows(name, 100), **keywords)


def codes(selection):
    return {notice.code: notice for notice in selection.warnings}
