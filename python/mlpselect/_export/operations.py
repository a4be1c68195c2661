"""A member's operations as steps of a program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._export.program import Values, join
from mlpselect._fitted.domain import FARTHEST
from mlpselect._operations import Affine, Divide, MaternSum, Monomials, Operation, Sum, Tanh

_NO_CORRELATION = 700.0  # exp(-s) is nothing by then, and not yet an underflow


def carried_out(values: Values, operations: Sequence[Operation]) -> Values:
    return reduce(_apply, operations, values)


def _apply(values: Values, operation: Operation) -> Values:
    match operation:
        case Affine(weights, biases):
            return values.affine(weights, biases)
        case Divide(divisors):
            return values / divisors
        case Tanh():
            return values("tanh")
        case Monomials(terms):
            factors = [each for each in terms.T if each.any()] or [np.zeros(len(terms))]
            return reduce(Values.__mul__, map(values.after_one().take, factors))
        case MaternSum(rows, length_scales, coefficients):
            each = zip(rates_of(length_scales), coefficients.T, strict=True)
            return join([matern(values, rows, rates) @ own[:, None] for rates, own in each])
        case Sum(parts):
            results = [carried_out(values, part) for part in parts]
            return join(results).fold("add", results[0].size)


def rates_of(length_scales: Floats) -> Floats:
    return math.sqrt(5) / length_scales


def matern(values: Values, rows: Floats, rates: Floats) -> Values:
    squares = values.clip(-FARTHEST, FARTHEST).then("distances", len(rows), rows, rates)
    s = squares("sqrt")("min", _NO_CORRELATION)
    return ((s / 3 + 1) * s + 1) * (0 - s)("exp")
