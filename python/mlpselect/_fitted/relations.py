"""Finds the equations that all rows obey: totals, linear relations, powers and quadratics."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._table.scaling import ROUNDED

MOST_INPUTS = 60  # more are a spectrum's channels, which nobody sets one by one
EXACT = 1e-11  # in deviations
_SPARE_ROWS = 4  # beyond an equation's coefficients: chance fits each only once in about 50
_FEWEST_VALUES = 4  # on fewer settings, a curve only describes a design, such as its aliases
_MOST_IN_A_QUADRATIC = 12


@dataclass(frozen=True, eq=False)
class Relation:
    """x[:, column], or its logarithm, equals `formula(x)`, which reads only the `sources`."""

    column: int
    sources: list[int]
    formula: Callable[[Floats], Floats]
    unit: float  # the deviation of the left side
    as_log: bool = False
    is_linear: bool = True
    needs_positive: bool = False  # whether either side takes logarithms
    total: float | None = None  # of the column and its sources, if they are a mixture
    tolerance: float = 10 * EXACT  # the largest residual that the rows' rounding leaves

    def residuals(self, x: Floats) -> Floats:
        """Each row's left side less its right side, over `unit`."""
        own = _log(x[:, self.column]) if self.as_log else x[:, self.column]
        return np.asarray((own - self.formula(x)) / self.unit)

    def solved(self, x: Floats, residuals: Floats) -> Floats:
        """The values of the column that would leave these residuals."""
        values = self.formula(x) + self.unit * residuals
        return np.asarray(np.exp(values.clip(max=700)) if self.as_log else values)


def find_relations(x: Floats, is_category: Bools) -> list[Relation]:
    """In an order in which each can be solved from free columns and those before it.

    A category's column holds the numbers of its levels, from 0.
    """
    if len(x) < 2 or x.shape[1] > MOST_INPUTS:
        return []
    x = np.unique(x, axis=0)
    varies = np.ptp(x, axis=0) > 0
    amounts = np.flatnonzero(varies & ~is_category)
    if len(x) < len(amounts) + _SPARE_ROWS:
        # Too few rows to show a relation, unless it is the one that everybody means.
        is_usual = len(amounts) > 1 and round(np.median(x[:, amounts].sum(1)), 1) in (1, 100)
        mixture = _mixture(x, int(amounts[-1]), amounts[:-1].tolist()) if is_usual else None
        return [mixture] if mixture else []
    finder, found, free = _Finder(x, is_category), [], np.flatnonzero(varies & is_category).tolist()
    # The widest comes last, since the others' rounding is least beside it.
    for j in amounts[np.argsort(x[:, amounts].std(axis=0), kind="stable")].tolist():
        if relation := finder.explain(j, list(free), "linear"):
            found.append(relation)
        else:
            free.append(j)
    # People put a derived column after those that it comes from.
    free = sorted(j for j in free if not is_category[j])
    for j in free[::-1]:
        if curves := list(finder.curves(j, [k for k in free if k != j])):
            found.append(min(curves, key=lambda each: each.tolerance))
            free.remove(j)
    return found[::-1]


class _Finder:
    def __init__(self, x: Floats, is_category: Bools) -> None:
        self.x, self.is_category, self.low, self.high = x, is_category, x.min(0), x.max(0)

    def curves(self, j: int, others: list[int]) -> Iterator[Relation]:
        """Column j as a logarithm, a product of powers, an exponential or a quadratic."""
        positive = [k for k in others if self.low[k] > 0]
        forms = [(positive, "logs", False)]
        forms += [(positive, "logs", True), (others, "linear", True)] * bool(self.low[j] > 0)
        forms += [(others, "quadratic", False)] * (len(others) <= _MOST_IN_A_QUADRATIC)
        if len(np.unique(self.x[:, j])) >= _FEWEST_VALUES:
            yield from filter(None, (self.explain(j, *form) for form in forms))

    def explain(
        self, j: int, sources: list[int], form: str, as_log: bool = False
    ) -> Relation | None:
        """Column j, or its logarithm, as a function of as few of the sources as will do."""
        x, is_linear = self.x, form == "linear" and not as_log
        target = _log(x[:, j]) if as_log else x[:, j]
        centre, unit = target.mean(), float(target.std())

        def fit(columns: list[int]) -> tuple[Floats, int, float]:
            terms, wanted = self.terms(form, columns, x), (target - centre) / unit
            mix, _, rank, _ = np.linalg.lstsq(terms, wanted, rcond=1e-9)
            error = np.linalg.norm(terms @ mix - wanted) / np.sqrt(max(len(x) - rank, 1))
            return mix, int(rank), float(error)

        _, rank, error = fit(sources)
        if error > ROUNDED or len(x) < rank + _SPARE_ROWS:
            return None
        for k in list(sources):
            if fit(fewer := [each for each in sources if each != k])[2] <= 1.5 * error + EXACT:
                sources = fewer
        (mix, rank, _), terms = fit(sources), partial(self.terms, form, sources)
        if not is_linear and len(np.unique(x[:, sources], axis=0)) < rank + _SPARE_ROWS:
            return None
        is_a_sum = is_linear and not self.is_category[sources].any()
        if is_a_sum and (mixture := _mixture(x, j, sources)):
            return mixture
        kind = as_log, is_linear, as_log or form == "logs"
        found = Relation(j, sources, lambda rows: centre + unit * (terms(rows) @ mix), unit, *kind)
        return replace(found, tolerance=found.tolerance + float(abs(found.residuals(x)).max()))

    def terms(self, form: str, columns: list[int], x: Floats) -> Floats:
        """The design matrix of that form, with a column of ones."""
        blocks = [np.ones((len(x), 1))]
        for k in columns:
            low, high, own = self.low[k], self.high[k], x[:, [k]]
            if self.is_category[k]:
                blocks.append(own == np.arange(1, high + 1))
            else:
                blocks.append(_log(own / low) if form == "logs" else (own - low) / (high - low))
        terms = np.hstack(blocks)
        if form != "quadratic":
            return terms
        left, right = np.triu_indices(terms.shape[1])
        return np.asarray(terms[:, left] * terms[:, right])


def _mixture(x: Floats, j: int, others: list[int]) -> Relation | None:
    """The constant total of these columns, if they have one. It is exact, unlike rounded rows."""
    parts = x[:, [j, *others]]
    sums, unit = parts.sum(axis=1), float(parts.std(axis=0).max())
    if sums.std() > ROUNDED * unit:
        return None
    total = float(np.median(sums))
    if abs((rounded := float(f"{total:.2g}")) - total) <= np.ptp(sums) + EXACT * unit:
        total = rounded
    return Relation(j, others, lambda rows: total - rows[:, others].sum(axis=1), unit, total=total)


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, 1e-300))
