"""The least-squares equation of a table, with its lack of fit and its error over a design."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._models.polynomial import CoefficientSpread, PolynomialMember
from mlpselect._models.predictor import Mixture
from mlpselect._table import design
from mlpselect._table.design import Term
from mlpselect._table.scaling import Transform, number_rows
from mlpselect._table.table import Table

if TYPE_CHECKING:
    import pandas

    from mlpselect._fitted.trained import Trained

CLEAR = 0.05  # the customary p-value
MOST_TERMS = 250  # a quadratic in 20 inputs has 231
_MOST_CELLS = 20_000_000  # rows times terms: about a second
_ROUNDING = 1e-7  # of a term's share in another, and of an output's range
_POWERS = {1: "", 2: "²", 3: "³"}
# Of u², for u spread evenly from -1 to 1.
_VARIANCE_OF_A_SQUARE = 4 / 45


@dataclass(frozen=True, eq=False)
class Equation:
    """One output's. It holds sums over the rows, and no row."""

    output: str
    terms: tuple[str, ...]
    aliases: tuple[str, ...]  # for each term, those that the rows cannot tell it from
    coefficients: Floats  # a row in actual units and one in coded; NaN if an alias stands for it
    errors: Floats
    coding: tuple[str, ...]  # each amount's coded unit, in words
    deviations: Floats  # residual, pure error and lack of fit; NaN without any freedom
    freedoms: Indices  # of those
    unplaced: tuple[str, ...] = ()  # the inputs of which some are clearly curved, but not which
    region_error: float | None = None  # the RMSE of a new run in a design's cube
    is_of_model: bool = True  # or the model is of another kind, and this only sums up the runs

    def p_values(self, *, coded: bool) -> Floats:
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = abs(self.coefficients / self.errors)[int(coded)]
        return np.asarray(2 * stdtr(self.freedoms[0], -ratios))

    @property
    def lack_of_fit_p(self) -> float:
        """NaN without repeats that differ, or with a term for each setting."""
        from scipy.special import fdtrc

        _, pure, lack = self.deviations
        return float(fdtrc(*self.freedoms[:0:-1], (lack / pure) ** 2)) if pure > 0 else math.nan


def fit_equations(
    table: Table, inputs: Sequence[int], degree: int | None, transform: Transform | None = None
) -> tuple[Equation, ...]:
    """One for each output that varies and has more rows than terms.

    With no `degree`, a design gets the one that it supports, and any other table no equation.
    """
    columns = design.varying_columns(table, inputs)
    if degree is None:
        if not design.is_design(table, columns):
            return ()
        both = fit_equations(table, inputs, 2), fit_equations(table, inputs, 1)
        # A screening design spends on inputs the runs that interactions would need.
        mains = slice(1, len(columns) + 1)
        is_mixed = not both[0] or any(" × " in a for each in both[0] for a in each.aliases[mains])
        return tuple(replace(each, is_of_model=False) for each in both[is_mixed])
    if not 0 < len(columns) < min(len(table), MOST_TERMS) or table.has_many_outputs:
        return ()
    x, owners = table.x[:, columns], table.inputs.owners[columns]
    terms = [*islice(design.terms_of(x, owners, degree), MOST_TERMS + 1)]
    if len(terms) > MOST_TERMS or len(terms) * len(x) > _MOST_CELLS:
        return ()
    y = table.y if table.measured is None else table.measured
    y, form = y if transform is None else transform.forward(y), "{}"
    if transform is not None and transform.kind != "none":
        form = "{} (transformed)"
    is_whole = ~np.isnan(table.given_x[:, columns]).any(axis=1, keepdims=True)
    y, is_design = np.where(is_whole, y, np.nan), design.is_design(table, columns)
    found = (
        _fit(table, columns, terms, y[:, j], form.format(name), is_design)
        for j, name in enumerate(table.outputs.names)
        if table.varies[j]
    )
    return tuple(filter(None, found))


def _fit(
    table: Table, columns: Indices, terms: list[Term], y: Floats, output: str, is_design: bool
) -> Equation | None:
    """Solved by QR in coded units, where the terms are far from collinear, and then expanded."""
    x, categories, rows = table.x[:, columns], table.inputs.categories[columns], ~np.isnan(y)
    if not rows.any():
        return None
    middle, half = design.coding(x, categories)
    blocks = (np.zeros(len(x), np.intp) if table.blocks is None else table.blocks)[rows]
    marks, weights, y = design.contrasts(blocks), table.weights[rows], y[rows]
    first, root = marks.shape[1], np.sqrt(weights)
    matrix = np.hstack([marks, design.values_of((x[rows] - middle) / half, terms)]) * root[:, None]
    kept = design.are_estimable(matrix)
    if (freedom := len(y) - int(kept.sum())) < 1:
        return None
    basis, triangle = np.linalg.qr(matrix[:, kept])
    inverse = np.zeros((len(kept), len(triangle)))  # the coefficients are inverse @ basis' y
    inverse[kept] = np.linalg.inv(triangle)
    along = basis.T @ (y * root)

    cells = number_rows(np.column_stack([x[rows], blocks]))
    means = (np.bincount(cells, weights * y) / np.bincount(cells, weights))[cells]
    parts = np.array([y * root - basis @ along, (y - means) * root, means * root - basis @ along])
    repeats = len(y) - int(cells.max()) - 1
    freedoms = np.array([freedom, repeats, freedom - repeats])
    sizes = np.hypot.reduce(parts, axis=1)
    sizes[1] *= sizes[1] > _ROUNDING * np.ptp(y)
    deviations = sizes / np.sqrt(np.where(freedoms > 0, freedoms, np.nan))

    is_share = abs(inverse @ (basis.T @ matrix)) > _ROUNDING  # of a kept term, in any term
    is_alias = (is_share | is_share.T) & ~np.eye(len(kept), dtype=bool)
    labels = _labels(table, columns)
    names = ["blocks"] * first + [_name(term, labels) for term in terms]
    maps = np.array([_expansion(terms, middle, half) @ inverse[first:], inverse[first:]])
    maps[~maps.any(axis=2)] = np.nan
    equation = Equation(
        output,
        tuple(names[first:]),
        tuple(", ".join(dict.fromkeys(np.compress(own, names))) for own in is_alias[first:]),
        maps @ along,
        deviations[0] * np.hypot.reduce(maps, axis=2),
        tuple(
            f"({labels[j]} {'+' if middle[j] < 0 else '-'} {abs(middle[j]):g}) / {half[j]:g}"
            for j in np.flatnonzero(categories < 0)
        ),
        deviations,
        freedoms,
    )
    if not is_design:
        return equation
    # A new run errs by s² (1 + leverage), and by any curvature that is in the wrong input.
    points = design.values_of((design.cube(x, categories) - middle) / half, terms)
    error = deviations[0] * math.sqrt(1 + ((points @ inverse[first:]) ** 2).sum(axis=1).mean())
    squares, unplaced = [k for k, term in enumerate(terms) if term[1:] == term[:1] != ()], []
    for k in squares:
        others = [i for i in squares if is_alias[first + k, first + i]]
        if others and equation.p_values(coded=True)[k] < CLEAR:
            unplaced += [labels[terms[i][0]] for i in [k, *others]]
            share = _VARIANCE_OF_A_SQUARE * len(others) / (len(others) + 1)
            error = math.hypot(error, equation.coefficients[1, k] * math.sqrt(share))
    return replace(equation, unplaced=tuple(dict.fromkeys(unplaced)), region_error=float(error))


def _labels(table: Table, columns: Indices) -> list[str]:
    schema, labels = table.inputs, []
    for column, j in zip(columns, schema.owners[columns], strict=True):
        levels, place = schema.levels[j], column - np.searchsorted(schema.owners, j)
        labels.append(schema.names[j] + (f"={levels[place + 1]}" if levels else ""))
    return labels


def _name(term: Term, labels: Sequence[str]) -> str:
    powers = (labels[j] + _POWERS.get(k, f"^{k}") for j, k in Counter(term).items())
    return " × ".join(powers) or "intercept"


def _expansion(terms: list[Term], middle: Floats, half: Floats) -> Floats:
    """The matrix that takes coefficients in coded units to those in actual units."""
    places, matrix = {term: k for k, term in enumerate(terms)}, np.zeros((len(terms),) * 2)
    for k, term in enumerate(terms):
        powers = Counter(term)
        for lower in product(*(range(power + 1) for power in powers.values())):
            each = list(zip(powers.items(), lower, strict=True))
            matrix[places[tuple(j for (j, _), i in each for _ in range(i))], k] = math.prod(
                math.comb(n, i) * (-middle[j] / half[j]) ** (n - i) / half[j] ** i
                for (j, n), i in each
            )
    return matrix


def allowing_for_aliases(predictor: Mixture, table: Table, inputs: Sequence[int]) -> Mixture:
    """A quadratic whose bands reach as far as if any one of the aliased inputs had all curvature.

    The fit shares it evenly. The variance that is added is zero at the runs.
    """
    member = predictor.members[0]
    is_design = design.is_design(table, design.varying_columns(table, inputs))
    if not (is_design and isinstance(member, PolynomialMember)):
        return predictor
    powers = np.sort(member.terms, axis=1)
    is_square = powers[:, 0] == powers[:, -1]
    own = np.flatnonzero(is_square | (powers[:, 0] == 0))
    values = np.c_[np.ones(len(table)), member.inputs(table.x)][:, powers[own]].prod(axis=2)
    _, sizes, directions = np.linalg.svd(values - values.mean(axis=0))
    free = np.zeros((len(own) - (sizes > _ROUNDING * sizes[0]).sum(), len(powers)))
    if not len(free):
        return predictor
    free[:, own] = directions[-len(free) :]
    is_shared = is_square & (abs(free) > _ROUNDING).any(axis=0)
    spreads = []
    for old in member.spreads:
        for j, along, across in zip(old.outputs, old.along, old.across, strict=True):
            root = (
                across * np.eye(len(powers)) + old.directions * (along - across) @ old.directions.T
            )
            # Two deviations then span the whole curvature.
            added = member.coefficients[is_shared, j].sum() / 2 * free.T
            axes, sizes, _ = np.linalg.svd(np.c_[old.term_scales[:, None] * root, added])
            spreads.append(
                CoefficientSpread(
                    np.array([j]), np.ones(len(axes)), axes, sizes[None], np.zeros(1),
                    old.term_offsets, old.row_share,
                )
            )  # fmt: skip
    return replace(predictor, members=(replace(member, spreads=tuple(spreads)),))


def curvature_findings(equations: Sequence[Equation]) -> Iterator[Finding]:
    for each in equations:
        if each.unplaced:
            count = 2 * len(each.unplaced)
            yield Finding("unplaced_curvature", name=each.output, names=each.unplaced, count=count)


def required_equations(trained: Trained) -> tuple[Equation, ...]:
    if trained.equations is None:
        raise InputError(
            "this model holds no equation: it was saved by an earlier release, made compact or "
            "transferred. Fit it again, or ask the model that it came from."
        )
    if not (equations := trained.equations.get()):
        raise InputError(
            "there is an equation only for a designed experiment, or a linear or polynomial model "
            f"of the inputs as they are, with fewer terms than rows and at most {MOST_TERMS}. "
            "Fit Polynomial(1) or Polynomial(2) (--model poly:1 or poly:2)."
        )
    return equations


def equation_frame(trained: Trained, coded: bool) -> pandas.DataFrame:
    import pandas

    def frame(each: Equation) -> pandas.DataFrame:
        return pandas.DataFrame(
            {
                "output": each.output,
                "term": each.terms,
                "coefficient": each.coefficients[int(coded)],
                "standard_error": each.errors[int(coded)],
                "p_value": each.p_values(coded=coded),
                "aliased_with": each.aliases,
            }
        )

    return pandas.concat(map(frame, required_equations(trained)), ignore_index=True)


def lack_of_fit_frame(trained: Trained) -> pandas.DataFrame:
    import pandas

    rows = [(e.output, *e.deviations[1:], e.lack_of_fit_p) for e in required_equations(trained)]
    return pandas.DataFrame(rows, columns=["output", "pure_error", "lack_of_fit", "p_value"])
