"""Finds the equations that the training inputs always obey: mixtures, sums, products and ratios."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._decide.inputs import Inputs
from mlpselect._decide.rules import EXACT, FOLLOWS, Rule
from mlpselect._findings.wording import listing

MOST_INPUTS = 60  # more are a spectrum's channels, which nobody sets one by one
# The error that rounded figures leave, in deviations of the input that the others explain.
_ROUNDING = 0.02
# Rows beyond an equation's coefficients: chance fits each to within _ROUNDING once in about 50.
_SPARE_ROWS = 4
# On three settings or fewer, a curved equation only describes the design, such as its aliases.
_FEWEST_VALUES = 4
_MOST_IN_A_QUADRATIC = 12
_TINY = 1e-300

Basis = Callable[[Inputs, list[int], Floats], Floats]


def find_relations(inputs: Inputs) -> list[Rule]:
    rows = np.unique(inputs.rows, axis=0)
    if len(rows) < 2 or rows.shape[1] > MOST_INPUTS:
        return []
    varies = np.ptp(rows, axis=0) > 0
    amounts = np.flatnonzero(varies & ~inputs.is_category)
    if len(rows) < len(amounts) + _SPARE_ROWS:
        # Too few rows to show a relation, unless it is the one that everybody means.
        total = _mixture(inputs, amounts) if len(amounts) > 1 else None
        return [total] if total and round(np.median(rows[:, amounts].sum(1)), 1) in (1, 100) else []
    rules, free = [], np.flatnonzero(varies & inputs.is_category).tolist()
    # The widest comes last, since the others' rounding is least beside it.
    for j in amounts[np.argsort(_spread(rows[:, amounts]), kind="stable")].tolist():
        if rule := _explain(inputs, rows, j, free, _straight):
            rules.append(rule)
        else:
            free.append(j)
    # People put a derived column after those that it comes from.
    for j in sorted((j for j in free if not inputs.is_category[j]), reverse=True):
        others = [k for k in free if k != j and not inputs.is_category[k]]
        if rule := next(_curved(inputs, rows, j, others), None):
            rules.append(rule)
            free.remove(j)
    return rules


def give_of(rules: list[Rule], settings: Floats, low: Floats, high: Floats) -> Floats:
    """How the others make room when one input is changed: a derived input follows at once, and a
    mixture's parts keep their proportions (Cox's direction)."""
    give, widths = np.ones(settings.shape), np.where(high > low, high - low, 1)
    for rule in rules:
        if rule.is_mixture:
            own = widths[rule.columns]
            give[:, rule.columns] = abs(settings[:, rule.columns]) * own.mean() / own**2 + 1e-6
        elif rule.derived is not None:
            give[:, rule.derived] = FOLLOWS
    return give


def _curved(inputs: Inputs, rows: Floats, j: int, others: list[int]) -> Iterator[Rule]:
    if len(np.unique(rows[:, j])) < _FEWEST_VALUES:
        return
    positive = [k for k in others if inputs.low[k] > 0]
    attempts: list[tuple[list[int], Basis, bool]] = [(positive, _logs, False)]
    if inputs.low[j] > 0:
        attempts += [(positive, _logs, True), (others, _straight, True)]
    if len(others) <= _MOST_IN_A_QUADRATIC:
        attempts.append((others, _quadratic, False))
    found = (_explain(inputs, rows, j, *attempt) for attempt in attempts)
    yield from sorted(filter(None, found), key=lambda rule: rule.tolerance)


def _explain(
    inputs: Inputs, rows: Floats, j: int, others: list[int], basis: Basis, as_log: bool = False
) -> Rule | None:
    """Input j, or its logarithm, as a mix of the basis of as few others as will do."""
    others = list(others)  # the rule keeps it, and the caller's goes on changing
    target = _log(rows[:, j]) if as_log else rows[:, j]
    centre, spread = target.mean(), float(_spread(target))

    def fit(columns: list[int]) -> tuple[Floats, int, float]:
        terms, wanted = basis(inputs, columns, rows), (target - centre) / spread
        mix, _, rank, _ = np.linalg.lstsq(terms, wanted, rcond=1e-9)
        error = np.linalg.norm(terms @ mix - wanted) / np.sqrt(max(len(rows) - rank, 1))
        return mix, int(rank), float(error)

    mix, rank, error = fit(others)
    if error > _ROUNDING or len(rows) < rank + _SPARE_ROWS:
        return None
    for k in list(others):
        if fit(fewer := [each for each in others if each != k])[2] <= 1.5 * error + EXACT:
            others = fewer
    mix, rank, _ = fit(others)
    columns = np.array(sorted(k for k in [j, *others] if not inputs.is_category[k]))
    is_straight = basis is _straight and not as_log
    if not is_straight and len(np.unique(rows[:, others], axis=0)) < rank + _SPARE_ROWS:
        return None
    if is_straight and len(columns) > len(others) and (total := _mixture(inputs, columns)):
        return total

    def value(settings: Floats) -> Floats:
        own = _log(settings[:, j]) if as_log else settings[:, j]
        return np.asarray((own - centre) / spread - basis(inputs, others, settings) @ mix)

    names = listing([inputs.names[k] for k in sorted(others)])
    text = f"the training rows' relation of {inputs.names[j]!r} to {names}"
    derived = _most_linked(rows, columns) if is_straight and len(columns) > 1 else j
    is_log = as_log or basis is _logs
    tolerance = float(abs(value(rows)).max()) + 10 * EXACT
    return Rule(text, value, 0, 0, columns, None, tolerance, derived, is_log=is_log)


def _most_linked(rows: Floats, columns: Indices) -> int:
    """The derived one of a linear relation's inputs: a total goes with each of its parts, which
    need not go with each other. Of equals it is the last."""
    correlations = np.corrcoef(rows[:, columns].T)
    signs = np.sign(np.linalg.eigh(correlations)[1][:, 0])
    # Half of the lead that the total of two independent parts has settles a near tie for a sum.
    is_a_sum = signs * signs.sum() == 2 - len(signs)
    links = ((correlations**2).sum(axis=1) + is_a_sum / 4).round(6)
    return int(columns[::-1][links[::-1].argmax()])


def _mixture(inputs: Inputs, columns: Indices) -> Rule | None:
    """The total is then kept exactly, however the rows were rounded."""
    parts = inputs.rows[:, columns]
    sums, spread = parts.sum(axis=1), float(_spread(parts).max())
    if _spread(sums) > _ROUNDING * spread:
        return None
    total = float(np.median(sums))
    if abs((rounded := float(f"{total:.2g}")) - total) <= np.ptp(sums) + EXACT * spread:
        total = rounded
    text = (
        f"the training rows' total of {total:g} for {listing([inputs.names[k] for k in columns])}"
    )
    weights, end = np.full(len(columns), 1 / spread), total / spread
    value = partial(weighted_sum, columns, weights)
    return Rule(text, value, end, end, columns, weights, is_mixture=True)


def weighted_sum(columns: Indices, weights: Floats, settings: Floats) -> Floats:
    return settings[:, columns] @ weights


def _straight(inputs: Inputs, columns: list[int], settings: Floats) -> Floats:
    terms = [np.ones((len(settings), 1))]
    for k in columns:
        low, high, own = inputs.low[k], inputs.high[k], settings[:, [k]]
        is_category = inputs.is_category[k]
        terms.append(own == np.arange(1, high + 1) if is_category else (own - low) / (high - low))
    return np.hstack(terms)


def _logs(inputs: Inputs, columns: list[int], settings: Floats) -> Floats:
    return np.column_stack(
        [np.ones(len(settings)), _log(settings[:, columns] / inputs.low[columns])]
    )


def _quadratic(inputs: Inputs, columns: list[int], settings: Floats) -> Floats:
    plain = _straight(inputs, columns, settings)
    left, right = np.transpose([*combinations_with_replacement(range(plain.shape[1]), 2)])
    return np.asarray(plain[:, left] * plain[:, right])


def _log(values: Floats) -> Floats:
    return np.log(np.maximum(values, _TINY))


def _spread(values: Floats) -> Floats:
    return np.asarray(values.std(axis=0))
