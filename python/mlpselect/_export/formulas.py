"""A program's steps as the formulas of one row of a spreadsheet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from openpyxl.utils import get_column_letter

from mlpselect._arrays import Floats
from mlpselect._models.program import (
    ELEMENTWISE,
    Numbers,
    Values,
    in_order,
    stored_steps,
    whitening,
    window_starts,
)

ROW = "#"  # stands for the number of the formula's own row
NUMBERS = "Numbers"

_FORMULAS = {
    "add": "({}+{})",
    "sub": "({}-{})",
    "mul": "({}*{})",
    "div": "({}/{})",
    "min": "MIN({},{})",
    "max": "MAX({},{})",
    "equal": "IF({}={},1,0)",
    "choose": "IF({}<{},{},{})",
    "log": "LN({})",
    **{name: name.upper() + "({})" for name in ("abs", "sqrt", "exp", "tanh")},
}
_NUMPY = {"sub": "subtract", "mul": "multiply", "div": "divide", "min": "minimum", "max": "maximum"}
_FOLDS = {"fold_add": "SUM", "fold_max": "MAX", "fold_min": "MIN"}
_MOST_ARGUMENTS = 250  # of one function, in Excel


def cell(column: int) -> str:
    """The address of that column, counted from 0, in the formula's own row."""
    return f"{get_column_letter(column + 1)}{ROW}"


def count_cells(results: Sequence[Values]) -> int:
    steps = stored_steps(results)
    return sum(s.size + (s.kind == "explained") * s.operands[0].size for s in steps if s.operands)


class Formulas:
    """`cells` follow the inputs' codes, which stand in the columns from `first` on."""

    def __init__(self, results: Sequence[Values], first: int, inputs: int) -> None:
        self.cells: list[str] = []
        self.numbers: list[list[Any]] = []  # the rows of their sheet
        self._first = first + inputs
        self._columns: dict[Values, int] = {}
        self._tables: dict[int, tuple[int, Numbers]] = {}
        for step in stored_steps(results):
            own = [] if step.kind == "input" else list(self._write(step))
            self._columns[step] = first if step.kind == "input" else self._add(own)

    def formula(self, values: Values, i: int) -> str:
        if values in self._columns:
            return cell(self._columns[values] + i)
        if values.kind == "constant":
            return _number(values.tables[0][i % len(values.tables[0])])
        if values.kind == "take":
            return self.formula(values.operands[0], values.tables[0][i])
        if values.kind == "choose" and all(each.kind == "constant" for each in values.operands[:2]):
            lesser, greater = (np.resize(e.tables[0], values.size)[i] for e in values.operands[:2])
            return self.formula(values.operands[2 if lesser < greater else 3], i)
        return _FORMULAS[values.kind].format(*(self.formula(each, i) for each in values.operands))

    def row_of(self, table: Numbers, number: int) -> str:
        """The range that holds one row of the table."""
        if id(table) not in self._tables:
            self._tables[id(table)] = len(self.numbers), table
            self.numbers += table.reshape(-1, table.shape[-1]).tolist()
        row = self._tables[id(table)][0] + number + 1
        return f"{NUMBERS}!$A${row}:${get_column_letter(table.shape[-1])}${row}"

    def _add(self, formulas: list[str]) -> int:
        self.cells += formulas
        return self._first + len(self.cells) - len(formulas)

    def _write(self, step: Values) -> Iterator[str]:
        if step.kind in ELEMENTWISE | {"take", "constant", "join"}:
            parts = step.operands if step.kind == "join" else [step]
            return (self.formula(part, i) for part in parts for i in range(part.size))
        return (self._of_ranges(step, j) for j in range(step.size))

    def _of_ranges(self, step: Values, j: int) -> str:
        first, size = self._columns[step.operands[0]], step.operands[0].size
        whole = _range(first, size)
        match step.kind, step.tables:
            case "product", (weights, biases):
                _, units, n = weights.shape
                own, bias = _range(first + j // units * n, n), _number(biases[j])
                return f"SUMPRODUCT({own},{self.row_of(weights, j)})" + f"+{bias}" * (bias != "0")
            case "dot", _:
                return f"SUMPRODUCT({whole},{_range(self._columns[step.operands[1]], size)})"
            case "filter", (taps,):
                start = window_starts(size, len(taps))[j]
                own = _range(first + start, len(taps))
                return f"SUMPRODUCT({own},{self.row_of(taps, j - start)})"
            case "distances", (rows, rates):
                if (rates == 1).all():
                    return f"SUMXMY2({whole},{self.row_of(rows, j)})"
                return f"SUMPRODUCT((({whole}-{self.row_of(rows, j)})*{self.row_of(rates, 0)})^2)"
            case "explained", (*_, shift):
                lower, shifted = whitening(step), f"{whole}+{_number(shift[0])}"
                each = [f"SUMPRODUCT({shifted},{self.row_of(lower, k)})" for k in range(size)]
                return f"SUMSQ({_range(self._add(each), size)})"
        name = _FOLDS[step.kind]
        if step.size == 1:
            return f"{name}({whole})"
        cells = [cell(column) for column in range(first + j, first + size, step.size)]
        while len(cells) > 1:
            runs = range(0, len(cells), _MOST_ARGUMENTS)
            cells = [f"{name}({','.join(cells[i : i + _MOST_ARGUMENTS])})" for i in runs]
        return cells[0]


def evaluated(results: Sequence[Values], x: Sequence[float]) -> list[Floats]:
    """What their formulas give for one row of inputs."""
    known: dict[Values, Floats] = {}
    with np.errstate(all="ignore"):  # in the branch of a choice that is not taken
        for step in in_order(results):
            own = x if step.kind == "input" else _value(step, [known[e] for e in step.operands])
            known[step] = np.resize(np.asarray(own, float), step.size)
    return [known[each] for each in results]


def _value(step: Values, given: list[Floats]) -> Any:
    match step.kind, step.tables:
        case "constant", (values,):
            return values
        case "take", (places,):
            return given[0][places]
        case "join", _:
            return np.concatenate(given)
        case "choose", _:
            return np.where(given[0] < given[1], given[2], given[3])
        case "product", (weights, biases):
            return (weights @ given[0].reshape(len(weights), -1, 1)).ravel() + biases
        case "filter", (taps,):
            starts = enumerate(window_starts(step.size, len(taps)))
            return [taps[j - start] @ given[0][start : start + len(taps)] for j, start in starts]
        case "distances", (rows, rates):
            return (((given[0] - rows) * rates) ** 2).sum(axis=1)
        case "explained", (*_, shift):
            return ((whitening(step) @ (given[0] + shift)) ** 2).sum()
    name = step.kind.removeprefix("fold_")
    function = getattr(np, _NUMPY.get(name, name))
    return (
        function(*given) if name == step.kind else function.reduce(given[0].reshape(-1, step.size))
    )


def _range(first: int, count: int) -> str:
    return f"{cell(first)}:{cell(first + count - 1)}"


def _number(value: float) -> str:
    text = repr(float(value)).upper().removesuffix(".0")
    return f"({text})" if text.startswith("-") else text
