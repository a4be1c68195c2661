"""A plan as a workbook of plain formulas: each row of its first sheet makes a prediction."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

import mlpselect
from mlpselect._export.filling import Control, controls_of
from mlpselect._export.plan import Plan, TooLargeError
from mlpselect._export.program import (
    ELEMENTWISE,
    Table,
    Values,
    count_numbers,
    stored_steps,
    whitening,
    window_starts,
)
from mlpselect._fitted.prediction import interval, unused_name
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.inputs import Inputs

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
_FOLDS = {"fold_add": "SUM", "fold_max": "MAX", "fold_min": "MIN"}
_MOST_ARGUMENTS = 250  # of one function, in Excel


def cell(column: int) -> str:
    """Columns count from 0."""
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
        self._tables: dict[int, tuple[int, Table]] = {}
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

    def row_of(self, table: Table, number: int) -> str:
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


def _range(first: int, count: int) -> str:
    return f"{cell(first)}:{cell(first + count - 1)}"


def _number(value: float) -> str:
    text = repr(float(value)).upper().removesuffix(".0")
    return f"({text})" if text.startswith("-") else text


_MOST_COLUMNS, _LONGEST_FORMULA = 16_384, 8_192  # in Excel
# These keep a workbook to a few megabytes, and its opening to a few seconds.
_MOST_NUMBERS = 500_000
_FORMULAS_WORKBOOK = 60_000
_ROWS = (5, 100)
# XML cannot hold these, and a reader would decode what looks like the code for one.
_NEEDS_A_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_YELLOW, _BLUE, _ORANGE = (PatternFill("solid", c, c) for c in ("FFFBE6", "E6EEF8", "FBD9B5"))


def workbook_bytes(plan: Plan, trained: Trained) -> bytes:
    headers = _headers(plan)
    columns = len(headers) + 1 + plan.x.size + count_cells(plan.results)
    _check_size(columns, _MOST_COLUMNS, "cells in each row")
    _check_size(count_numbers(plan.results), _MOST_NUMBERS, "numbers")
    inputs, book = Inputs.of_model(trained), Workbook(write_only=True)
    controls = controls_of(trained, inputs)
    # After the shown columns: whether the row is complete, its inputs as numbers, and the working.
    formulas = Formulas(plan.results, len(headers) + 1, len(controls))
    level_ranges = {
        j: formulas.row_of(np.array(levels, dtype=object), 0)
        for j, levels in enumerate(plan.levels)
        if levels
    }
    row = [*_results(plan, formulas, len(headers)), *_readings(plan, formulas, level_ranges)]
    # Rows that are copied down have longer numbers.
    longest = max(len(each.replace(ROW, "99999")) for each in (*row, *formulas.cells))
    _check_size(longest, _LONGEST_FORMULA, "characters in one formula")
    start = inputs.encode(np.array([[control.start for control in controls]]))
    lower, upper = interval(trained, start, plan.level or 0)
    formats = [_format(width) for width in (upper - lower)[0] / 2 for _ in range(3)] + ["0.00"]

    sheet = book.create_sheet("Predict")
    count = int(np.clip(_FORMULAS_WORKBOOK // (len(row) + len(formulas.cells)), *_ROWS))
    _lay_out(sheet, headers, len(controls) + len(row) + len(formulas.cells), level_ranges)
    for number in range(2, count + 2):
        filled = ["=" + each.replace(ROW, str(number)) for each in (*row, *formulas.cells)]
        for i, number_format in enumerate(formats):
            filled[i] = _styled(sheet, filled[i], number_format=number_format)
        sheet.append([*_entries(sheet, plan, controls if number == 2 else None), *filled])
    _describe(book.create_sheet("About"), plan, controls)
    sheet = book.create_sheet(NUMBERS)
    for numbers in formulas.numbers:
        sheet.append([_text(sheet, each) if isinstance(each, str) else each for each in numbers])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLargeError(
            f"this model is too large for a workbook: it needs {count:,} {what}, and the limit is "
            f"{most:,}."
        )


def _headers(plan: Plan) -> list[str]:
    """The results have the columns of `predict_frame`."""
    headers = list(plan.input_names)
    ends = [name + end for name in plan.output_names for end in ("", "_lower", "_upper")]
    for name in [*ends, "distance", "outside"]:
        headers.append(unused_name(name, headers))
    return headers


def _results(plan: Plan, formulas: Formulas, shown: int) -> list[str]:
    outputs, is_complete = range(len(plan.output_names)), cell(shown)
    values = [
        formulas.formula(each, j) for j in outputs for each in (plan.prediction, *plan.bounds)
    ]
    distance, entries = formulas.formula(plan.distance, 0), f"{cell(0)}:{cell(plan.x.size - 1)}"
    otherwise = f'IF(COUNTA({entries})=0,"","check the inputs")'
    return [
        *(f'IF({is_complete},{each},"")' for each in [*values, distance]),
        f'IF({is_complete},IF({distance}>1,"outside","inside"),{otherwise})',
    ]


def _readings(plan: Plan, formulas: Formulas, level_ranges: dict[int, str]) -> list[str]:
    """Whether all inputs are given, and each as a number or a code."""
    readings = []
    for j, levels in enumerate(plan.levels):
        if levels is None:
            readings.append(f"IF(ISNUMBER({cell(j)}),{cell(j)},NA())")
            continue
        # The level spelt so, or else the only one that differs in case or spaces. Not MATCH, which
        # takes * and ? for patterns.
        known, reading = level_ranges[j], "NA()"
        for form in ("LOWER(TRIM({}))", "{}"):
            matches = f"EXACT({form.format(known)},{form.format(cell(j))})"
            code = f"SUMPRODUCT({matches}*COLUMN({known}))-1"
            reading = f"IF(SUMPRODUCT({matches}*1)=1,{code},{reading})"
        readings.append(reading)
    first, last = formulas.formula(plan.x, 0), formulas.formula(plan.x, plan.x.size - 1)
    return [f"COUNT({first}:{last})={plan.x.size}", *readings]


def _lay_out(sheet: Any, headers: list[str], width: int, level_ranges: dict[int, str]) -> None:
    for j, header in enumerate(headers):
        sheet.column_dimensions[get_column_letter(j + 1)].width = min(max(len(header) + 2, 12), 24)
    last = get_column_letter(len(headers))
    sheet.column_dimensions[last].width = 16
    working = sheet.column_dimensions[get_column_letter(len(headers) + 1)]
    working.min, working.max, working.hidden = len(headers) + 1, width, True
    sheet.freeze_panes = "A2"
    is_doubtful = FormulaRule(formula=[f'AND(${last}2<>"",${last}2<>"inside")'], fill=_ORANGE)
    sheet.conditional_formatting.add(f"A2:{last}1048576", is_doubtful)
    for j, levels in level_ranges.items():
        cells = "{0}2:{0}1048576".format(get_column_letter(j + 1))
        sheet.data_validations.append(DataValidation("list", levels, sqref=cells, allowBlank=True))
    style = {
        "font": Font(bold=True),
        "fill": _BLUE,
        "alignment": Alignment("right", wrap_text=True),
    }
    sheet.append([_text(sheet, header, **style) for header in headers])


def _entries(sheet: Any, plan: Plan, controls: list[Control] | None) -> list[Any]:
    """A category's cell is formatted as text, so that a level such as =A1 or 1/2 stays as it is."""
    entries = []
    for j, levels in enumerate(plan.levels):
        style = {"fill": _YELLOW, "number_format": "@" if levels else "General"}
        if controls and levels:
            entries.append(_text(sheet, levels[int(controls[j].start)], **style))
        else:
            entries.append(_styled(sheet, controls[j].start if controls else None, **style))
    return entries


def _describe(sheet: Any, plan: Plan, controls: list[Control]) -> None:
    sheet.column_dimensions["A"].width = 28
    lines = [
        "Type or paste inputs into the yellow cells of the sheet Predict, one case to a row.",
        f"Between _lower and _upper lie {plan.percent} of new results.",
        "A row whose distance is above 1 is outside the training data. Do not trust it.",
        "For more rows, copy a whole row down: its working is in hidden columns to the right.",
        f"The sheet {NUMBERS} holds the model. Leave it as it is.",
        f"Written by mlpselect {mlpselect.__version__}: {plan.description}.",
        *plan.notes,
        "",
    ]
    for line in lines:
        sheet.append([_text(sheet, line)])
    sheet.append([_text(sheet, each, font=Font(bold=True)) for each in ("input", "in training")])
    for name, levels, control in zip(plan.input_names, plan.levels, controls, strict=True):
        known = ", ".join(levels) if levels else f"{control.low:.10g} to {control.high:.10g}"
        sheet.append([_text(sheet, name), _text(sheet, known)])


def _format(half_width: float) -> str:
    """To the second digit of an interval's half width."""
    digits = 1 - math.floor(math.log10(half_width or 1))
    return "0.0000E+00" if abs(digits) > 7 else f"{0:.{max(digits, 0)}f}"


def _styled(sheet: Any, value: Any, **style: Any) -> Any:
    result = WriteOnlyCell(sheet, value)
    for name, setting in style.items():
        setattr(result, name, setting)
    return result


def _text(sheet: Any, text: str, **style: Any) -> Any:
    coded = _NEEDS_A_CODE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return _styled(sheet, coded, data_type="s", quotePrefix=True, **style)
