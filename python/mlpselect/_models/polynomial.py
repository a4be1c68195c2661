"""Polynomials in the standardised inputs, fitted by Bayesian linear regression."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._core import Record, native
from mlpselect._errors import InputError
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.predictor import IN_THE_SPREAD, Member
from mlpselect._models.program import Pairs, Spread, Values, monomials
from mlpselect._models.training import Standardised
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.maps import InputMap


@dataclass(frozen=True, repr=False)
class Polynomial(Spec):
    """A candidate polynomial (a response surface), fitted by Bayesian linear regression.

    Parameters
    ----------
    degree : int
        It has every product of up to this many inputs: 2 is the full quadratic.
    inputs, components, reduction, preprocess, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(Polynomial(2))
    polynomial of degree 2
    """

    _engine = "polynomial"
    _other_words = ("poly",)

    degree: int
    _: KW_ONLY
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        degree = checks.whole_number(1, checks.MAX_DEGREE)("degree", self.degree)
        object.__setattr__(self, "degree", degree)
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        return f"polynomial of degree {self.degree}"


@dataclass(frozen=True, eq=False)
class CoefficientSpread:
    """The posterior deviations of some outputs' coefficients, each divided by its term's scale."""

    outputs: Indices
    term_scales: Floats
    directions: Floats  # terms x directions, orthonormal
    along: Floats  # outputs x directions
    across: Floats  # for each output, in all other directions
    # Of outputs that only some rows have: those rows' means less all rows', and their share.
    term_offsets: Floats | None = None
    row_share: float = 1.0


@dataclass(frozen=True, eq=False)
class PolynomialMember(Member):
    """output_means + (monomials - term_means) @ coefficients.

    The errors of different outputs' coefficients are correlated as their noise is.
    """

    kind = "polynomial"
    terms: Indices  # each lists the entries of (1, z) whose product it is
    term_means: Floats
    output_means: Floats
    coefficients: Floats  # terms x outputs
    n_rows: float  # the means have the noise's covariance over this
    spreads: tuple[CoefficientSpread, ...]  # each output is in one

    @classmethod
    def from_record(cls, record: Record, inputs: InputMap) -> Member:
        spreads = tuple(CoefficientSpread(**each) for each in record["spreads"])
        return super().from_record(record | {"spreads": spreads}, inputs)

    def record(self) -> Record:
        return super().record() | {"spreads": [vars(spread) for spread in self.spreads]}

    def faults(self) -> Iterator[tuple[str, str]]:
        covered = sorted(j for spread in self.spreads for j in spread.outputs)
        if covered != list(range(len(self.covariance))):
            yield "spreads", "of each output once"
        if any((s.term_scales <= 0).any() or not 0 < s.row_share < math.inf for s in self.spreads):
            yield "spreads", "of positive scales and shares"
        if not 0 < self.n_rows < math.inf:
            yield "n_rows", "positive"

    @property
    def n_parameters(self) -> int:
        return self.coefficients.size + len(self.output_means)

    def disclosure(self, *, with_spread: bool) -> str | None:
        # The rows are the only points whose products lie in the span of so few directions.
        fewest_rows = self.n_rows * min(spread.row_share for spread in self.spreads)
        is_told = with_spread and self.terms[:, 1:].any() and round(fewest_rows) <= len(self.terms)
        return IN_THE_SPREAD if is_told else None

    def program(self, z: Values) -> Values:
        biases = self.output_means - self.term_means @ self.coefficients
        return monomials(z, self.terms).affine(self.coefficients, biases)

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        terms, roots = monomials(z, self.terms) - self.term_means, {}
        of_means = np.sqrt(np.diagonal(self.covariance) / self.n_rows)
        for spread in self.spreads:
            offsets = 0 if spread.term_offsets is None else spread.term_offsets
            scaled = (terms - offsets) * spread.term_scales
            for j, along, across in zip(spread.outputs, spread.along, spread.across, strict=True):
                of_means[j] /= np.sqrt(spread.row_share)
                roots[j] = scaled * across
                if along.size:
                    roots[j] += (
                        scaled @ spread.directions * (along - across)
                    ) @ spread.directions.T
        each = [roots[j] for j in range(pairs.outputs)]
        products = pairs.dots(each, each) + pairs.entries(np.outer(of_means, of_means))
        return products * pairs.correlation(self.covariance), None


class PolynomialKind(Kind):
    spec_type = Polynomial
    member_type = PolynomialMember

    def size(self, spec: Polynomial, data: Standardised) -> Size:
        inputs, owners = data.inputs, data.table.inputs.owners
        own = owners[inputs.columns] if inputs.directions is None else np.arange(inputs.width)
        count = native().count_terms(data.rows.x, own, spec.degree, checks.MAX_TERMS)
        if count > checks.MAX_TERMS:
            raise InputError(
                f"a polynomial of degree {spec.degree} in {inputs.width:,} inputs has more than "
                f"the limit of {checks.MAX_TERMS:,} terms. Give a lower degree, fewer inputs, or "
                "components."
            )
        return Size(Family.POLYNOMIAL, (count + 1) * len(data.outputs.free))

    def settings(
        self, spec: Polynomial, data: Standardised, options: Options, is_light: bool
    ) -> Record:
        owners = data.table.inputs.owners
        return {"degree": spec.degree, "most_terms": checks.MAX_TERMS, "owners": owners}

    def work(self, spec: Polynomial, data: Standardised) -> float:
        """The whole fit, over the steps that a descent would take."""
        return len(data.rows.x) * math.comb(data.inputs.width + spec.degree, spec.degree) ** 2 / 10
