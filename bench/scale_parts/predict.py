"""One small network: one row against scikit-learn, and a million against NumPy in blocks."""

import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import mlpselect as ms
from tables import Array

INPUTS, UNITS, ROWS, ROUNDS = 8, 8, 1_000_000, 5
BLOCKS = (256, 1024, 4096, 16384)  # NumPy gets whichever is quickest


class InNumpy:
    """The network with its scalings folded into the weights, and Laplace's error bars."""

    def __init__(self, model: ms.Model, X: Array) -> None:
        (self.w, self.b), (self.v, self.c) = model.layers
        trained = model._trained
        (member,) = trained.predictor.members
        self.centre, self.scale = member.inputs.centre, member.inputs.scale
        self.factor, self.noise = member.posterior.factor, member.covariance[0, 0]
        self.unit = trained.predictor.outputs.scale[0]
        self.multiple = trained.calibration.get().multiples(0.95)[0]

    def predict(self, X: Array, block: int) -> Array:
        result = np.empty(len(X))
        for i in range(0, len(X), block):
            result[i : i + block] = np.tanh(X[i : i + block] @ self.w + self.b) @ self.v[:, 0]
        return result + self.c

    def interval(self, X: Array, block: int) -> Array:
        result = np.empty((2, len(X)))
        for i in range(0, len(X), block):
            x = X[i : i + block]
            units, ones = np.tanh(x @ self.w + self.b), np.ones((len(x), 1))
            z = np.hstack([(x - self.centre) / self.scale, ones])
            deltas = (1 - units**2) * (self.v[:, 0] / self.unit)
            hidden = np.einsum("ku,ka->kua", deltas, z).reshape(len(x), -1)
            roots = np.hstack([hidden, units, ones]) @ self.factor
            half = (
                self.multiple
                * self.unit
                * np.sqrt(np.einsum("kq,kq->k", roots, roots) + self.noise)
            )
            centre = units @ self.v[:, 0] + self.c
            result[:, i : i + block] = centre - half, centre + half
        return result


def seconds(call: Callable[[], object], times: int = 1) -> float:
    began = time.process_time()
    for _ in range(times):
        call()
    return (time.process_time() - began) / times


def compare(what: str, ours: Callable[[], object], peer: Callable[[], object], times: int) -> str:
    pairs = [(seconds(ours, times), seconds(peer, times)) for _ in range(ROUNDS)]
    own, other = (1e3 * statistics.median(each) for each in zip(*pairs, strict=True))
    ratio = statistics.median(b / a for a, b in pairs)
    return f"| {what} | {own:.3g} | {other:.3g} | {ratio:.1f}× |"


def measure() -> str:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, INPUTS))
    x, row = X[:500], X[:1]
    y = np.tanh(x @ rng.normal(size=(INPUTS, UNITS)) / 2).sum(axis=1) + rng.normal(size=500) / 10
    model = ms.fit(x, y, UNITS, max_modes=1, starts=2, folds=3, repeats=1, threads=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        regressor = MLPRegressor(hidden_layer_sizes=(UNITS,), activation="tanh", max_iter=5)
        regressor.fit(x, y)
    plain = InNumpy(model, x)
    lines = ["| Work | mlpselect, ms | Peer, ms | Ratio |", "|---|--:|--:|--:|"]
    with threadpool_limits(1):
        each = partial(model.predict, row), partial(regressor.predict, row)
        lines.append(compare("`predict`, one row", *each, 500))
        for name in "predict", "interval":
            ours, peer = getattr(model, name), getattr(plain, name)
            np.testing.assert_allclose(ours(X[:20_000]), peer(X[:20_000], 999), atol=1e-9)
            tried = {size: seconds(partial(peer, X[:100_000], size)) for size in BLOCKS}
            each = partial(ours, X), partial(peer, X, min(tried, key=tried.get))
            lines.append(compare(f"`{name}`, a million rows", *each, 1))
    return "\n".join(lines)
