"""Conditions on several inputs at once: the caller's, and those that the training rows obey."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing
from mlpselect._fitted.relations import EXACT, Relation, find_relations
from mlpselect._optimize.inputs import Inputs
from mlpselect._table.schema import find_column
from mlpselect._table.values import as_number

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
    total: float | None = None  # of a mixture
    needs_positive: bool = False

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
    """The settings after least-length Newton steps towards the rules. Not every row need arrive.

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


def relation_rules(inputs: Inputs) -> list[Rule]:
    """The equations that all of the inputs' rows obey."""
    return [
        _as_rule(each, inputs) for each in find_relations(inputs.rows, inputs.is_category)[::-1]
    ]


def _as_rule(relation: Relation, inputs: Inputs) -> Rule:
    j, sources = relation.column, sorted(relation.sources)
    columns = np.array(sorted(k for k in [j, *sources] if not inputs.is_category[k]))
    if relation.total is not None:
        parts = listing([inputs.names[k] for k in columns])
        text = f"the training rows' total of {relation.total:g} for {parts}"
        weights = np.full(len(columns), 1 / relation.unit)
        return Rule(text, relation.residuals, 0, 0, columns, weights, total=relation.total)
    names = listing([inputs.names[k] for k in sources])
    text = f"the training rows' relation of {inputs.names[j]!r} to {names}"
    derived = _most_linked(inputs.rows, columns) if relation.is_linear and len(columns) > 1 else j
    rule = Rule(text, relation.residuals, 0, 0, columns, None, relation.tolerance, derived)
    return replace(rule, needs_positive=relation.needs_positive)


def _most_linked(rows: Floats, columns: Indices) -> int:
    """The derived one of a linear relation's inputs: that which correlates most with the others.

    A total goes with each of its parts, which need not go with each other. Ties go to the last.
    """
    correlations = np.corrcoef(rows[:, columns].T)
    signs = np.sign(np.linalg.eigh(correlations)[1][:, 0])
    # Half of the lead that the total of two independent parts has settles a near tie for a sum.
    is_a_sum = signs * signs.sum() == 2 - len(signs)
    links = ((correlations**2).sum(axis=1) + is_a_sum / 4).round(6)
    return int(columns[::-1][links[::-1].argmax()])


def give_of(rules: list[Rule], settings: Floats, low: Floats, high: Floats) -> Floats:
    """The `give` for `project` that restores the relations after one input was changed.

    A derived input follows at once, and a mixture's parts keep their proportions (Cox's direction).
    """
    give, widths = np.ones(settings.shape), np.where(high > low, high - low, 1)
    for rule in rules:
        if rule.total is not None:
            own = widths[rule.columns]
            give[:, rule.columns] = abs(settings[:, rule.columns]) * own.mean() / own**2 + 1e-6
        elif rule.derived is not None:
            give[:, rule.derived] = FOLLOWS
    return give


def weighted_sum(columns: Indices, weights: Floats, settings: Floats) -> Floats:
    return settings[:, columns] @ weights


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
    """The text as Python, with _N for input N. A name that is a number needs quotes."""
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
