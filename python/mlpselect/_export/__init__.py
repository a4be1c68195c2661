"""Writes a model's predictions, intervals and outside distance in forms that need no Python."""

from __future__ import annotations

import os
from pathlib import Path

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._export.c_source import c_source, check_prefix
from mlpselect._export.page import page_text
from mlpselect._export.plan import plan_of
from mlpselect._extras import require
from mlpselect._files.atomic import write_atomically
from mlpselect._model.trained import Trained

_FORMS = ("onnx", "c", "html", "xlsx")
_NEEDS = {"onnx": ("onnx", "onnx"), "xlsx": ("openpyxl", "excel")}  # a module, and its extra
_USUAL_LEVEL = 0.95


def export(
    trained: Trained,
    path: str | os.PathLike[str],
    to: str | None,
    prefix: str | None,
    intervals: bool = False,
    level: float | None = None,
) -> None:
    write_atomically(path, _contents(trained, *read_request(path, to, prefix, intervals, level)))


def read_request(
    path: str | os.PathLike[str],
    to: str | None,
    prefix: str | None,
    intervals: bool,
    level: float | None,
) -> tuple[str, str, float | None]:
    """The form, the prefix, and the level if there are to be intervals."""
    target = Path(path)
    if to is None and target.suffix[1:].lower() not in _FORMS:
        raise InputError(
            f"{target.name!r} ends in none of .c, .onnx, .html and .xlsx. Give to= (--to)."
        )
    form = checks.one_of(*_FORMS)("to", target.suffix[1:] if to is None else to)
    if prefix is not None and form != "c":
        raise InputError("prefix names the functions of a C file. Leave it out for other forms.")
    prefix = check_prefix("model" if prefix is None else prefix)
    if checks.yes_or_no("intervals", intervals) or form in ("html", "xlsx"):
        level = checks.probability("level", _USUAL_LEVEL if level is None else level)
    elif level is not None:
        raise InputError("level is that of the intervals. Add intervals=True (--intervals).")
    if form in _NEEDS:
        require(*_NEEDS[form])
    return form, prefix, level


def _contents(trained: Trained, form: str, prefix: str, level: float | None) -> str | bytes:
    if form == "c":
        return c_source(plan_of(trained, level), prefix)
    if form == "html":
        return page_text(plan_of(trained, level), trained)
    if form == "xlsx":
        from mlpselect._export.workbook import workbook_bytes

        return workbook_bytes(plan_of(trained, level), trained)
    from mlpselect._export.onnx_model import onnx_bytes

    return onnx_bytes(plan_of(trained, level))
