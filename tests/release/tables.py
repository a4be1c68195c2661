"""The invented tables behind the frozen results. Seed 0 gave the training rows."""

import numpy as np
import pandas as pd


def curve(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.tanh(2 * X[:, 0] - X[:, 1]) + 0.1 * rng.standard_normal(n)


def wave(n, seed):
    X, y = curve(n, seed)
    return X, y + 0.4 * np.sin(2 * X[:, 2])


def skewed(n, seed):
    X, y = curve(n, seed)
    return np.exp(2 * X), y


def plant(n, seed):
    """Has a category, a constant, and two positive outputs."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(1, 3, (3, n))
    kind = rng.choice(["iron", "steel", "zinc"], n)
    X = pd.DataFrame({"a": 1e3 + a, "kind": kind, "b": b / 50, "fixed": 7.0, "c": c})
    y = 3 + np.tanh(2 * (a - b)) + (kind == "zinc") + 0.1 * rng.standard_normal(n)
    return X, pd.DataFrame({"y": y, "z": np.exp(0.5 * a + 0.1 * rng.standard_normal(n))})


def shares(n, seed):
    X, Y = plant(n, seed)
    return X, Y.assign(rest=100 - Y.y - Y.z)


def spectra(n, seed):
    rng = np.random.default_rng(seed)
    amounts, channels = rng.uniform(0.5, 2, (n, 3)), np.linspace(0, 1, 12)
    peaks = np.exp(-(((channels - np.array([[0.2], [0.5], [0.8]])) / 0.15) ** 2))
    X = amounts @ peaks + rng.uniform(0, 1, (n, 1)) + 0.01 * rng.standard_normal((n, 12))
    return X, amounts[:, 0] / amounts.sum(axis=1) + 0.01 * rng.standard_normal(n)


def scans(n, seed):
    """A spectrum that has an axis."""
    rng = np.random.default_rng(seed)
    amounts, nm = rng.uniform(0.5, 2, (n, 2)), np.arange(900, 1220, 10)
    peaks = np.exp(-(((nm - np.array([[980], [1120]])) / 60) ** 2))
    X = amounts @ peaks + rng.uniform(0, 1, (n, 1)) + 0.002 * rng.standard_normal((n, len(nm)))
    return pd.DataFrame(X, columns=nm.astype(str)), amounts[:, 0] + 0.01 * rng.standard_normal(n)


def new_rows(name):
    return globals()[name](4, 1)
