"""A plan as a workbook of plain formulas: each row of its first sheet makes a prediction."""

from __future__ import annotations

import io
import math
import re
import zipfile
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from mlpselect import __version__
from mlpselect._export.filling import Control, controls_of
from mlpselect._export.formulas import NUMBERS, ROW, Formulas, cell, count_cells, evaluated
from mlpselect._export.plan import Plan, TooLargeError
from mlpselect._fitted.prediction import interval, unused_name
from mlpselect._fitted.trained import Trained
from mlpselect._models.program import count_numbers
from mlpselect._optimize.inputs import Inputs

_MOST_COLUMNS, _LONGEST_FORMULA = 16_384, 8_192  # in Excel
# These keep a workbook to a few megabytes, and its opening to a few seconds.
_MOST_NUMBERS = 500_000
_MOST_FORMULAS = 60_000
_ROWS = (5, 100)
# XML cannot hold these, and a reader would decode what looks like the code for one.
_NEEDS_A_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA_CELL = re.compile(r'(<c r="([A-Z]+)(\d+)"[^>]*)>(<f>[^<]*</f>)(?:<v ?/>|<v></v>)')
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
    count = int(np.clip(_MOST_FORMULAS // (len(row) + len(formulas.cells)), *_ROWS))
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
    prediction, (distance,), *bounds = evaluated(plan.results, [each.start for each in controls])
    values = np.column_stack([prediction, *bounds]).ravel()
    example = [*values.tolist(), float(distance), "outside" if distance > 1 else "inside"]
    return _with_values(file, dict(zip(range(len(controls), len(headers)), example, strict=True)))


def _with_values(file: io.BytesIO, example: dict[int, float | str]) -> bytes:
    """The workbook with the results of its shown formulas, which openpyxl cannot write.

    A preview and Excel's protected view calculate nothing. `example` is the second row, by column.
    """
    by_letter = {get_column_letter(j + 1): value for j, value in example.items()}

    def calculated(found: re.Match[str]) -> str:
        start, letter, number, formula = found.groups()
        if letter not in by_letter:
            return found[0]
        value = by_letter[letter] if number == "2" else ""
        kind = ' t="str"' * isinstance(value, str)
        return f"{start}{kind}>{formula}<v>{value}</v>"

    result = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(result, "w") as new:
        for entry in old.infolist():
            content = old.read(entry)
            if entry.filename.endswith("/sheet1.xml"):
                content = _FORMULA_CELL.sub(calculated, content.decode()).encode()
            new.writestr(entry, content)
    return result.getvalue()


def _check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLargeError(
            f"this model is too large for a workbook: it needs {count:,} {what}, and the limit is "
            f"{most:,}."
        )


def _headers(plan: Plan) -> list[str]:
    """The inputs' names, and then the columns of `predict_frame`."""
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
    """A row's input cells. A category's is text, so that a level such as =A1 stays as it is."""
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
        f"Written by mlpselect {__version__}: {plan.description}.",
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
    """The number format that reaches the second digit of an interval's half width."""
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
