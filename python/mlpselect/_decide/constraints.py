"""Reads linear constraints, such as "water <= 0.5 * cement" and "1 <= a + b <= 2"."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._decide.inputs import Inputs
from mlpselect._decide.relations import weighted_sum
from mlpselect._decide.rules import Rule
from mlpselect._errors import InputError
from mlpselect._table.cells import as_number
from mlpselect._table.columns import find_column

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
