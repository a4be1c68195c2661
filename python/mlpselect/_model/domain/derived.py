"""Finds the columns that others give away: a mixture's last part, a total, a product or a ratio."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._table.scaling import centre_and_scale

_MOST_COLUMNS = 100  # more are a spectrum's channels, which nobody sets one by one
# These are as in `_decide.relations`, which must find the same equations in the made-up rows.
_MOST_IN_A_QUADRATIC = 12
_ROUNDING, _SPARE_ROWS, _FEWEST_VALUES = 0.02, 4, 4
_EXACT = 1e-9  # of a deviation

Formula = Callable[[Floats], Floats]


class Derived(NamedTuple):
    column: int
    value: Formula  # of whole rows
    errors: Floats  # that the known rows' rounding leaves
    tolerance: float


def find_derived(x: Floats, is_category: Bools) -> list[Derived]:
    """In the order in which to work them out. `x` has distinct rows."""
    scale, found = centre_and_scale(x)[1], []
    free = (scale > 0) & (x.shape[1] <= _MOST_COLUMNS)
    # People put a derived column after those that it comes from.
    for j in np.flatnonzero(free & ~is_category)[::-1].tolist():
        free[j] = False
        formulas = list(_formulas(x, j, free.copy(), is_category))
        errors = [x[:, j] - formula(x) for formula in formulas]
        free[j] = not formulas
        if formulas:
            best = int(np.abs(errors).max(axis=1).argmin())
            tolerance = float(abs(errors[best]).max() + _EXACT * scale[j])
            found.append(Derived(j, formulas[best], errors[best], tolerance))
    return found[::-1]


def _formulas(x: Floats, j: int, others: Bools, is_category: Bools) -> Iterator[Formula]:
    """Those that give column j to within its rounding."""
    (centre, scale), amounts = centre_and_scale(x), others & ~is_category
    is_positive = x.min(axis=0) > 0
    # A mixture's total needs no rows to spare.
    totals = x[:, amounts].sum(axis=1) + x[:, j]
    if np.ptp(totals) <= _ROUNDING * scale[j]:
        yield lambda rows: np.median(totals) - rows[:, amounts].sum(axis=1)

    def straight(rows: Floats, own: Bools = others) -> Floats:
        return np.column_stack([np.ones(len(rows)), (rows[:, own] - centre[own]) / scale[own]])

    def logs(rows: Floats) -> Floats:
        own = amounts & is_positive
        ratios = np.maximum(rows[:, own] / centre[own], np.finfo(float).tiny)
        return np.column_stack([np.ones(len(rows)), np.log(ratios)])

    def quadratic(rows: Floats) -> Floats:
        terms = straight(rows, amounts)
        left, right = np.triu_indices(terms.shape[1])
        return np.asarray(terms[:, left] * terms[:, right])

    forms: list[tuple[Formula, bool]] = [(straight, False)]
    # On fewer settings a curve only describes a design, such as its aliases.
    if len(np.unique(x[:, j])) >= _FEWEST_VALUES:
        forms += [(logs, False)]
        forms += [(logs, True), (straight, True)] if is_positive[j] else []
        forms += [(quadratic, False)] if amounts.sum() <= _MOST_IN_A_QUADRATIC else []
    for basis, as_log in forms:
        if formula := _fitted(x, np.log(x[:, j]) if as_log else x[:, j], basis, as_log):
            yield formula


def _fitted(x: Floats, target: Floats, basis: Formula, as_log: bool) -> Formula | None:
    (centre,), (scale,) = centre_and_scale(target[:, None])
    terms, wanted = basis(x), (target - centre) / (scale or 1)
    mix, _, rank, _ = np.linalg.lstsq(terms, wanted, rcond=_EXACT)
    spare = len(x) - rank
    if spare < _SPARE_ROWS or np.linalg.norm(terms @ mix - wanted) > _ROUNDING * np.sqrt(spare):
        return None

    def formula(rows: Floats) -> Floats:
        values = centre + scale * (basis(rows) @ mix)
        return np.asarray(np.exp(values.clip(max=target.max() + 1)) if as_log else values)

    return formula
