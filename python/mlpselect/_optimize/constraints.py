"""Conditions on several inputs at once: the caller's, and those that the training rows obey."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._optimize.inputs import Inputs
from mlpselect._table.schema import find_column
from mlpselect._table.values import as_number

EXACT = 1e-11  # in a rule's own unit
_STEP = 1e-7  # of an input's range, for the slope of a curved rule
# A bound or a limit that was hit stays in force for a round, so that the steps do not zigzag. A new
# round lets go of those that were not needed after all.
_ROUNDS, _STEPS = 3, 8
_RIDGE = 1e-13
FOLLOWS = 1e8  # the give of a derived input, which moves before any other does


@dataclass(frozen=True, eq=False)
class Rule:
    """low <= value(settings) <= high, in a unit that makes the value vary by about 1."""

    text: str
    value: Callable[[Floats], Floats]
    low: float
    high: float
    columns: Indices  # the amounts that it depends on
    weights: Floats | None = None  # its slope by each of those, if it is straight
    tolerance: float = 10 * EXACT
    derived: int | None = None  # the input that is worked out from the others
    is_mixture: bool = False
    is_log: bool = False  # whether it takes logarithms, which need positive values

    def excess(self, settings: Floats) -> Floats:
        values = self.value(settings)
        return np.asarray(values - values.clip(self.low, self.high))

    def slopes(self, settings: Floats, low: Floats, widths: Floats) -> Floats:
        slopes = np.zeros(settings.shape)
        if self.weights is not None:
            slopes[:, self.columns] = self.weights
            return slopes
        here = self.value(settings)
        for j in self.columns:
            # A logarithm bends on the scale of the value itself, which may be decades smaller.
            moved = settings.copy()
            step = _STEP * (np.minimum(widths[j], moved[:, j]) if low[j] > 0 else widths[j])
            moved[:, j] += step
            slopes[:, j] = (self.value(moved) - here) / step
        return slopes


def obey(rules: Sequence[Rule], settings: Floats) -> Bools:
    kept = np.ones(len(settings), dtype=bool)
    for rule in rules:
        kept &= abs(rule.excess(settings)) <= rule.tolerance
    return kept


def project(
    rules: Sequence[Rule], settings: Floats, low: Floats, high: Floats, give: Floats
) -> Floats:
    """Newton steps of least length, within the bounds. Not every row need arrive.

    `give` says how readily each input moves, as a variance in units of its range. 0 holds it.
    """
    settings, widths = settings.copy(), np.where(high > low, high - low, 1)
    if not rules:
        return settings
    is_equation = np.array([rule.low == rule.high for rule in rules])
    give, busy = np.broadcast_to(give, settings.shape), np.arange(len(settings))
    for _ in range(_ROUNDS):
        free, in_force = give.copy(), np.tile(is_equation, (len(settings), 1))
        for _ in range(_STEPS):
            excess = np.column_stack([rule.excess(settings[busy]) for rule in rules])
            is_off = (abs(excess) > EXACT).any(axis=1)
            busy, excess = busy[is_off], excess[is_off]
            if not len(busy):
                return settings
            in_force[busy] |= abs(excess) > EXACT
            slopes = np.stack([rule.slopes(settings[busy], low, widths) for rule in rules], axis=1)
            slopes *= widths * in_force[busy][:, :, None]
            ways = slopes * free[busy][:, None]
            normal = ways @ slopes.swapaxes(1, 2)
            normal += _RIDGE * (1 + normal) * np.eye(len(rules))
            sizes = np.linalg.solve(normal, excess[:, :, None])
            moved = settings[busy] - widths * (sizes * ways).sum(axis=1)
            settings[busy] = moved.clip(low, high)
            free[busy] *= settings[busy] == moved
    return settings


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


_MOST_CONSTRAINTS, _LONGEST = 100, 5_000
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "×": "*", "·": "*"})
_ENDS = {
    **dict.fromkeys([ast.LtE, ast.Lt], (-math.inf, 0.0)),
    **dict.fromkeys([ast.GtE, ast.Gt], (0.0, math.inf)),
    ast.Eq: (0.0, 0.0),
}


def read_constraints(given: Any, inputs: Inputs, widths: Floats) -> list[Rule]:
    if given is None:
        return []
    is_several = checks.is_list(given) and not isinstance(given, Mapping)
    texts = checks.at_most(_MOST_CONSTRAINTS, "constraints", given) if is_several else (given,)
    return [rule for text in texts for rule in _rules(text, inputs, widths)]


def _rules(text: Any, inputs: Inputs, widths: Floats) -> Iterator[Rule]:
    name = f"the constraint {checks.shown(text)}"
    unreadable = InputError(
        f"{name} cannot be read. Write it as text, such as 'a + 2 * b <= 10', with <=, >= or ==."
    )
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise unreadable
    try:
        tree = ast.parse(_as_python(text, inputs.names), mode="eval").body
        if not isinstance(tree, ast.Compare) or any(type(op) not in _ENDS for op in tree.ops):
            raise unreadable from None
        with np.errstate(all="ignore"):
            sides = [_linear(side, len(widths)) for side in [tree.left, *tree.comparators]]
    except (SyntaxError, RecursionError, OverflowError):
        raise unreadable from None
    except InputError as error:
        raise (error if error is unreadable else InputError(f"in {name}, {error}")) from None
    if not np.isfinite(sides).all():
        raise unreadable
    for op, left, right in zip(tree.ops, sides, sides[1:], strict=False):
        weights, constant = (left - right)[:-1], (left - right)[-1]
        if not len(columns := np.flatnonzero(weights)):
            raise InputError(f"{name} does not depend on any input.")
        if (is_category := inputs.is_category[columns]).any():
            category = inputs.names[columns[is_category.argmax()]]
            raise InputError(f"{name} names the category {category!r}. List its levels in space.")
        unit = float(abs(weights * widths).max() or abs(weights).max())
        low, high = ((end - constant) / unit for end in _ENDS[type(op)])
        weights = weights[columns] / unit
        yield Rule(name, partial(weighted_sum, columns, weights), low, high, columns, weights)


def _as_python(text: str, names: tuple[str, ...]) -> str:
    """Each input becomes _N. A name may hold anything; one that is a number needs quotes."""
    bare = sorted((name for name in names if as_number(name) is None), key=len, reverse=True)
    known = "|".join(rf"{re.escape(name)}(?!\w)" for name in bare) or "(?!)"
    pattern = rf"""([`'"])(?P<quoted>.+?)\1|(?P<known>{known})"""
    pattern += r"|(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)|(?P<other>[^\W\d]\w*)"

    def replaced(match: re.Match[str]) -> str:
        if match["number"]:
            return repr(float(match["number"]))
        return f"_{find_column(match['quoted'] or match[0], names)}"

    plain = re.sub(pattern, lambda match: f" {replaced(match)} ", text).translate(_SIGNS)
    plain = re.sub(r"(?<![<>=!])=(?!=)", "==", " ".join(plain.split()))
    return re.sub(r"( |^)(\d[\d.e+-]*) (?=[_(])", r"\1\2 * ", plain)


def _linear(node: ast.expr, count: int) -> Floats:
    """A weight for each input, and then the constant."""
    match node:
        case ast.Constant(float(value)):
            return np.append(np.zeros(count), value)
        case ast.Name(name):
            return np.asarray(np.arange(count + 1) == int(name[1:]), dtype=float)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _linear(operand, count) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, op, right):
            a, b = _linear(left, count), _linear(right, count)
            match op:
                case ast.Add():
                    return a + b
                case ast.Sub():
                    return a - b
                case ast.Mult() if not (a[:-1].any() and b[:-1].any()):
                    return np.asarray(a * b[-1] if a[:-1].any() else b * a[-1])
                case ast.Div() if not b[:-1].any():
                    return np.asarray(a / b[-1])
            raise InputError(
                "inputs may only be added, and multiplied by numbers. For a / b <= 2, write "
                "a <= 2 * b."
            )
    raise SyntaxError
