"""Tells the columns that name or date a sample from those that measure it."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from mlpselect._table.cells import UNCALCULATED, Cells, as_label, as_number

_LABEL_HEADER = re.compile(
    r"(.*[ _.-])?(id|nr|date|datum|datetime|timestamp)|(sample|specimen|row|run|serial|case)"
    r"[ _.-]?(id|name|code|no\.?|nr\.?|num|number|#)?|unnamed.*|no\.?|#|name|index|label|rownames",
    re.IGNORECASE,
)
DATE_OR_TIME = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}.*|\d{1,2}:\d\d.*")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
# As numbers, these would lose their leading zeros or their last digits.
CODE = re.compile(r"0\d+|\d{17,}")


def has_label_header(name: str) -> bool:
    return bool(_LABEL_HEADER.fullmatch(name.strip()))


def says_sample(name: str) -> bool:
    return has_label_header(name) and bool(re.search("sample|specimen", name, re.IGNORECASE))


def is_numeric_label(name: str, values: np.ndarray) -> bool:
    """A column of numbers is a label only if its header says so; fractions may still be dates."""
    if not has_label_header(name):
        return False
    whole = (values == np.round(values))[np.isfinite(values)].all()
    return bool(whole or re.search("dat|time", name.lower()))


def is_label(cells: Cells, column: int) -> bool:
    name, values = cells.names[column], cells.columns[column]
    if values.dtype.kind in "fiub":
        return is_numeric_label(name, values.astype(float))
    texts = _texts(cells, column)
    if has_label_header(name) or all(map(DATE_OR_TIME.fullmatch, texts)):
        return bool(texts)
    if _are_codes(texts):
        return len(set(texts)) > len(texts) / 2
    is_text = all(as_number(text) is None and text[0].isalpha() for text in texts)
    return is_text and len(set(texts)) > len(texts) / 4


def is_blank(cells: Cells, column: int) -> bool:
    """Empty, or with no more than a remark here and there."""
    values = cells.columns[column]
    if values.dtype.kind in "fiub":
        return bool(np.isnan(values).all())
    texts = _texts(cells, column)
    are_remarks = (as_number(text) is None and text != UNCALCULATED for text in texts)
    return len(texts) <= cells.n_rows / 4 and all(are_remarks)


def may_be_label(cells: Cells, column: int) -> bool:
    """Numbers that could be amounts, but look like a row count, dates or zero-padded codes."""
    values = cells.columns[column]
    if values.dtype.kind not in "fiu":
        return _are_codes(_texts(cells, column))
    counts_rows = values[0] in (0, 1) and (values == values[0] + np.arange(len(values))).all()
    return bool(counts_rows or all(_COMPACT_DATE.fullmatch(f"{each:.9g}") for each in values))


def _texts(cells: Cells, column: int) -> list[str]:
    return [text for text in map(as_label, cells.columns[column]) if text is not None]


def _are_codes(texts: Sequence[str]) -> bool:
    return all(map(str.isdigit, texts)) and any(map(CODE.fullmatch, texts))


def group_labels(cells: Cells, groups: Sequence[int]) -> list[int]:
    """Of the columns that define groups, those that are not inputs as well.

    One column names the groups. Several numeric ones are the settings of a designed experiment.
    """
    return [
        column
        for column in groups
        if len(groups) == 1
        or cells.columns[column].dtype.kind not in "fiub"
        or is_label(cells, column)
    ]
