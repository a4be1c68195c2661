"""Arithmetic on one row of values, recorded step by step so that each writer can carry it out.

The steps, with their tables:

    input, constant (values)          a constant with one value repeats it
    ELEMENTWISE                       choose(a, b, c, d) is c where a < b, and otherwise d
    take (places), join, dot
    fold_add, fold_max, fold_min      over runs that are as long as the result
    product (weights, biases)         weights are blocks x values out x values in
    filter (taps)                     a row of taps for each place in the window
    distances (rows, rates)           squared, to each row, with each gap times its rate
    explained (rows, rates, nugget, shift)    see `whitening`
"""

from __future__ import annotations

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._table.scaling import FARTHEST

ELEMENTWISE = frozenset(
    [
        "add",
        "sub",
        "mul",
        "div",
        "min",
        "max",
        "equal",
        "choose",
        "abs",
        "sqrt",
        "exp",
        "log",
        "tanh",
    ]
)
_NO_CORRELATION = 700.0  # exp(-s) is nothing by then, and not yet an underflow
TINY = 1e-300  # spreadsheets have none of the smallest numbers

Numbers = NDArray[Any]


class Program:
    """Equal steps and equal tables are one object, so that what is shared is written once."""

    def __init__(self) -> None:
        self._steps: dict[tuple[object, ...], Values] = {}
        self._tables: dict[tuple[object, ...], Numbers] = {}

    def step(self, kind: str, size: int, operands: Sequence[Values] = (), *tables: Any) -> Values:
        known = tuple(map(self._table, tables))
        key = kind, size, *operands, *map(id, known)
        return self._steps.setdefault(key, Values(self, kind, size, tuple(operands), known))

    def values(self, given: Any, size: int | None = None) -> Values:
        """From values or plain numbers, repeated up to `size`."""
        if isinstance(given, Values):
            return given.take(np.arange(size or given.size) % given.size)
        numbers = np.resize(np.asarray(given, dtype=float), size or np.size(given))
        is_uniform = (numbers == numbers[0]).all()
        return self.step("constant", len(numbers), (), numbers[:1] if is_uniform else numbers)

    def _table(self, values: Any) -> Numbers:
        table = np.ascontiguousarray(values)
        key = table.dtype.kind, table.shape, hashlib.sha256(table.tobytes()).digest()
        return self._tables.setdefault(key, table)


@dataclass(frozen=True, eq=False)
class Values:
    """What one step gives. In arithmetic, a shorter operand is repeated."""

    program: Program = field(repr=False)
    kind: str
    size: int
    operands: tuple[Values, ...] = field(repr=False)
    tables: tuple[Numbers, ...] = field(repr=False)

    __array_ufunc__ = None  # so that NumPy leaves `array * values` to this class

    def __call__(self, kind: str, *others: Any) -> Values:
        return elementwise(kind, self, *others)

    def __add__(self, other: Any) -> Values:
        return self if _is_all(other, 0, self.size) else self("add", other)

    def __sub__(self, other: Any) -> Values:
        return self if _is_all(other, 0, self.size) else self("sub", other)

    def __mul__(self, other: Any) -> Values:
        return self if _is_all(other, 1, self.size) else self("mul", other)

    def __truediv__(self, other: Any) -> Values:
        return self if _is_all(other, 1, self.size) else self("div", other)

    def __rsub__(self, other: Any) -> Values:
        return elementwise("sub", other, self)

    def __rtruediv__(self, other: Any) -> Values:
        return elementwise("div", other, self)

    def __matmul__(self, weights: Floats) -> Values:
        return self.affine(weights, np.zeros(1))

    def affine(self, weights: Floats, biases: Floats) -> Values:
        """With a stack of weights, each matrix reads its own run of the values."""
        blocks = weights.reshape(-1, *weights.shape[-2:]).swapaxes(1, 2)
        count, size_out, size_in = blocks.shape
        assert count * size_in == self.size
        return self.then("product", count * size_out, blocks, np.resize(biases, count * size_out))

    def then(self, kind: str, size: int, *tables: Any) -> Values:
        return self.program.step(kind, size, [self], *tables)

    def take(self, places: Any) -> Values:
        places = np.asarray(places, dtype=np.intp).ravel()
        if np.array_equal(places, np.arange(self.size)):
            return self
        if self.kind == "take":
            return self.operands[0].take(self.tables[0][places])
        if self.kind == "constant":
            return self.program.values(np.resize(self.tables[0], self.size)[places])
        return self.then("take", len(places), places)

    def fold(self, how: str, size: int = 1) -> Values:
        return self if size == self.size else self.then(f"fold_{how}", size)

    def dot(self, other: Values) -> Values:
        return self.program.step("dot", 1, [self, other])

    def length(self) -> Values:
        return self.dot(self)("sqrt")

    def clip(self, low: Any, high: Any) -> Values:
        return self("max", low)("min", high)

    def after_one(self) -> Values:
        return join([self.program.values(1.0), self])


def _is_all(given: Any, number: float, size: int) -> bool:
    if isinstance(given, Values) or np.size(given) > size:
        return False
    return bool(np.all(given == number))


def elementwise(kind: str, *operands: Any) -> Values:
    program = next(each.program for each in operands if isinstance(each, Values))
    size = max(each.size if isinstance(each, Values) else np.size(each) for each in operands)
    return program.step(kind, size, [program.values(each, size) for each in operands])


def choose(lesser: Any, greater: Any, if_so: Any, otherwise: Any) -> Values:
    return elementwise("choose", lesser, greater, if_so, otherwise)


def monomials(values: Values, terms: Indices) -> Values:
    """For each term, the product of the entries of (1, values) that it lists."""
    factors = [each for each in terms.T if each.any()] or [np.zeros(len(terms))]
    return reduce(Values.__mul__, map(values.after_one().take, factors))


def matern(values: Values, rows: Floats, length_scales: Floats) -> Values:
    """The Matérn 5/2 kernel between the values and each of the rows."""
    s = _squares(values, rows, math.sqrt(5) / length_scales)("sqrt")("min", _NO_CORRELATION)
    return ((s / 3 + 1) * s + 1) * (0 - s)("exp")


def rough_matern(values: Values, rows: Floats) -> Values:
    """The Matérn 3/2 kernel, for points whose distances are its argument."""
    s = _squares(values, rows, np.ones(values.size))("sqrt")("min", _NO_CORRELATION)
    return (s + 1) * (0 - s)("exp")


def squared_exponential(values: Values, rows: Floats, length_scales: Floats) -> Values:
    return (0 - _squares(values, rows, math.sqrt(0.5) / length_scales)("min", _NO_CORRELATION))(
        "exp"
    )


def _squares(values: Values, rows: Floats, rates: Floats) -> Values:
    return values.clip(-FARTHEST, FARTHEST).then("distances", len(rows), rows, rates)


def ramp_values(z: Values, ramps: Floats) -> Values:
    """As cpp/core/preprocess/ramps.hpp gives them."""
    owners, lows, highs, means = ramps.T
    is_end = np.diff(owners, prepend=-1, append=-1) != 0
    rises = (z.take(owners) - lows) / (highs - lows)
    values: Values = rises.clip(-1.0 * is_end[:-1], 1.0 + is_end[1:]) - means
    return values


def offsets_of(draws: Values, outputs: int) -> Values:
    """Each run of `outputs` values less the mean of the runs."""
    return draws - draws.fold("add", outputs) / (draws.size // outputs)


def join(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    return parts[0].program.step("join", sum(part.size for part in parts), parts)


def weighted_sum(parts: Sequence[Values], weights: Floats) -> Values:
    """`weights` has a number, or a row of them, for each part."""
    size = parts[0].size
    each = np.broadcast_to(weights.reshape(len(parts), -1), (len(parts), size))
    return (join(parts) * each.ravel()).fold("add", size)


def in_order(results: Sequence[Values]) -> list[Values]:
    """The steps that they need. One that shrinks its operand follows it at once, to free it."""
    readers: dict[Values, list[Values]] = defaultdict(list)
    for step in (needed := _depth_first(results)):
        if len(step.operands) == 1 and step.size < step.operands[0].size:
            readers[step.operands[0]].append(step)
    return list(dict.fromkeys(each for step in needed for each in [step, *readers[step]]))


def _depth_first(results: Sequence[Values]) -> list[Values]:
    done: dict[Values, None] = {}
    waiting = list(results[::-1])
    while waiting:
        if unmet := [each for each in waiting[-1].operands if each not in done]:
            waiting += unmet[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)


def stored_steps(results: Sequence[Values]) -> list[Values]:
    """In order, those whose values need a place. The others fit into their readers' formulas."""
    steps = in_order(results)
    uses = Counter([*results, *(each for step in steps for each in step.operands)])
    whole: set[Values] = set()
    picked: set[Values] = set()
    for step in steps:
        if step.kind == "take":
            picked.update(step.operands)
        elif step.kind not in ELEMENTWISE and step.kind != "join":
            whole.update(step.operands)

    def is_stored(step: Values) -> bool:
        if step.kind in ELEMENTWISE:
            return uses[step] > 1 or step in whole or step in picked
        return step in whole or step.kind not in ("take", "constant")

    return list(filter(is_stored, steps))


def count_numbers(results: Sequence[Values], *, with_factors: bool = True) -> int:
    steps = in_order(results)
    tables = {id(table): table.size for step in steps for table in step.tables}
    sides = [len(step.tables[0]) for step in steps if step.kind == "explained"]
    return sum(tables.values()) + with_factors * sum(n * (n + 1) // 2 for n in sides)


def window_starts(channels: int, window: int) -> Indices:
    """Of a filter. At the ends its window stays inside the spectrum."""
    return np.clip(np.arange(channels) - window // 2, 0, channels - window)


def whitening(step: Values) -> Floats:
    """An "explained" step gives |W (v + shift)|², and this is the lower triangular W.

    inverse(W'W) is the Matérn 5/2 kernel among the rows, plus shift, plus nugget on its diagonal.
    """
    rows, rates, nugget, shift = step.tables
    return inverse_factor(matern_among(rows * rates) + shift + np.diag(nugget))


def matern_among(points: Floats) -> Floats:
    """The Matérn 5/2 kernel, for points whose distances are its argument."""
    from scipy.spatial.distance import cdist

    s = cdist(points, points)
    return np.asarray((1 + s + s * s / 3) * np.exp(-s))


def inverse_factor(covariance: Floats) -> Floats:
    """The inverse of its lower Cholesky factor."""
    from scipy.linalg import cholesky, solve_triangular

    factor = cholesky(covariance, lower=True)
    return np.asarray(solve_triangular(factor, np.eye(len(factor)), lower=True))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The entries of a covariance between `outputs` that are worked out, the diagonal first."""

    outputs: int
    first: Indices
    second: Indices
    is_needed: Bools  # for each output. The variance of any other may be left at 0.

    @classmethod
    def of(cls, outputs: int, *, crossed: bool) -> Pairs:
        above = np.triu_indices(outputs if crossed else 0, 1)
        first, second = (np.concatenate([np.arange(outputs), each]) for each in above)
        return cls(outputs, first, second, np.ones(outputs, bool))

    @property
    def are_crossed(self) -> bool:
        return len(self) > self.outputs

    def only_for(self, outputs: Bools) -> Pairs:
        return self if self.are_crossed else replace(self, is_needed=self.is_needed & outputs)

    def __len__(self) -> int:
        return len(self.first)

    def entries(self, matrices: Floats) -> Floats:
        return matrices[..., self.first, self.second]

    def outer(self, values: Values) -> Values:
        """Of each run of `outputs` values."""
        starts = np.arange(0, values.size, self.outputs)[:, None]
        return values.take(starts + self.first) * values.take(starts + self.second)

    def dots(self, left: list[Values], right: list[Values]) -> Values:
        zero, each = left[0].program.values(0.0), zip(self.first, self.second, strict=True)
        return join([left[i].dot(right[j]) if self.is_needed[i] else zero for i, j in each])

    def diagonal(self, values: Values) -> Values:
        return values.take(range(self.outputs))

    def correlation(self, covariance: Floats) -> Floats:
        sizes = np.sqrt(np.diagonal(covariance))
        return self.entries(covariance / np.outer(sizes, sizes))


# A function's covariance, and the noise's scale matrix or else None for the member's own.
Spread = tuple[Values, Values | None]
