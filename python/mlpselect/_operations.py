"""The steps by which a member of any kind gets from its standardised inputs to its outputs.

Each takes a row of values v and gives the next. An export renders any list of them.
"""

from __future__ import annotations

from dataclasses import dataclass

from mlpselect._arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Affine:
    """v @ weights + biases. In a stack of weights, each matrix reads its own run of v."""

    weights: Floats  # values in x values out
    biases: Floats


@dataclass(frozen=True, eq=False)
class Divide:
    """Each value over its divisor."""

    divisors: Floats


@dataclass(frozen=True, eq=False)
class Tanh:
    """Of each value."""


@dataclass(frozen=True, eq=False)
class Monomials:
    """For each term, the product of the entries of (1, v) that it lists."""

    terms: Indices  # terms x factors


@dataclass(frozen=True, eq=False)
class MaternSum:
    """Output j is the sum over i of coefficients[i, j] (1 + s + s² / 3) exp(-s).

    Here s = sqrt(5) |(v - rows[i]) / length_scales[j]|: the Matérn 5/2 kernel.
    """

    rows: Floats  # rows x inputs
    length_scales: Floats  # outputs x inputs
    coefficients: Floats  # rows x outputs


@dataclass(frozen=True, eq=False)
class Sum:
    """Of what each list of operations makes of v."""

    parts: list[list[Operation]]


Operation = Affine | Divide | Tanh | Monomials | MaternSum | Sum
