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
# What design software writes beside the factors: a header, less its punctuation, and its cells.
# The last spellings of the orders and point types are Minitab's German, French and Spanish.
_BOOKKEEPING = {
    r"runno(instdorder|stdrp)": r"[\d.]+",
    r"(std|standard|run|random|design)ord(er)?|exp(eriment)?(no|number)"
    r"|(std|dlauf)rfolge?|ordrestd|ordessai|orden(est|corrida)": r"\d+",
    r"(pt|point)type|cent(er|re)(pt|point)"
    r"|punkttyp|zentrpunkt|typept|tipopt|ptcentr(al)?": r"-1|\d",
    r"type": r"fact(orial)?|cent(er|re)|axial",
    r"(pt|point|space|build)type": (
        r"(ib)?fact(orial)?|cent(er|re)|axial(cb)?|cube|corner|star|vertex|(cent|third)?edge"
        r"|plane(cent)?|interior|centroid|tripblend|model|lack of fit|replicate|unknown"
    ),
    r"inclexcl": r"incl|excl",
}
_MAY_NUMBER_RUNS = re.compile(r"std|run|order|standard|trial|exp|experiment")
_BLOCK = re.compile(r"(random)?(blocks?|blk|blocs?|bloques?|blöcke)(no|nr|number|id|ccd|v)?")


def has_label_header(name: str) -> bool:
    return bool(_LABEL_HEADER.fullmatch(name.strip()))


def says_sample(name: str) -> bool:
    return has_label_header(name) and bool(re.search("sample|specimen", name, re.IGNORECASE))


def names_samples(cells: Cells, column: int) -> bool:
    """Whether header and values leave no doubt of it. A few IDs may be a category's levels."""
    name = cells.names[column]
    if not (says_sample(name) or re.fullmatch(r"(.*[ _.-])?id", name.strip(), re.IGNORECASE)):
        return False
    return is_label(cells, column) and (says_sample(name) or len(set(_texts(cells, column))) > 20)


def is_numeric_label(name: str, values: np.ndarray) -> bool:
    """A column of numbers is a label only if its header says so; fractions may still be dates."""
    if not has_label_header(name):
        return False
    values = values[np.isfinite(values)]
    whole = (values == np.round(values)).all()
    if whole and len(values) and _letters(name) == "run":  # which may also be a run's length
        return is_numbering(values) or bool((np.diff(values) > 0).all())
    return bool(whole or re.search("dat|time", name.lower()))


def is_bookkeeping(cells: Cells, column: int) -> bool:
    """Whether header and values both show a design's run order, point type or pattern."""
    name = _letters(cells.names[column])
    if name == "pattern":
        return _are_patterns(_texts(cells, column))
    if _MAY_NUMBER_RUNS.fullmatch(name):
        texts = _texts(cells, column)
        is_once_each = all(map(str.isdecimal, texts)) and len(set(texts)) == len(texts) > 0
        return is_once_each and is_numbering(np.array(texts, float))
    return any(
        {bool(re.fullmatch(cell, text.lower())) for text in _texts(cells, column)} == {True}
        for header, cell in _BOOKKEEPING.items()
        if re.fullmatch(header, name)
    )


def is_block(name: str) -> bool:
    """Whether this is the header of a design's block column, which nobody can set."""
    return bool(_BLOCK.fullmatch(_letters(name)))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_numbering(values: np.ndarray) -> bool:
    """Whether whole numbers follow each other, but for the gaps of rows that were taken out."""
    distinct = np.unique(values)
    # Amounts that recur soon fill half of their range by chance, but seldom four fifths.
    filled = 0.5 if len(distinct) == len(values) else 0.8
    return bool(len(distinct) > filled * np.ptp(distinct))


def _are_patterns(texts: Sequence[str]) -> bool:
    """Whether each text has a mark for each factor, as in JMP: a sign, or a level from 1."""
    if len(set(map(len, texts))) != 1 or len(texts[0]) < 2:
        return False
    return all(
        len(marks) > 1 and (marks <= {*"+-−0aA"} or marks == {*"123456789"[: len(marks)]})
        for marks in map(set, zip(*texts, strict=True))
    )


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
