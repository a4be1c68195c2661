"""What a caller says about a file: the keywords of `read_table`, checked."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from mlpselect._errors import InputError
from mlpselect._table.values import SUBSTITUTES, read_codes

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Layout:
    sheet: str | int | None
    separator: str | None
    decimal: str | None
    header: int | Literal["none"] | None
    footer: int | None
    encoding: str | None
    transpose: bool
    missing: frozenset[str | float]
    detection_limits: str | None


NAMES = tuple(field.name for field in fields(Layout))


def read_layout(given: Mapping[str, Any]) -> Layout:
    if unknown := [name for name in given if name not in NAMES]:
        raise InputError(f"a layout has no {unknown[0]!r}. It has {', '.join(NAMES)}.")
    decimal, footer, limits = map(given.get, ("decimal", "footer", "detection_limits"))
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    if footer is not None and not (isinstance(footer, int) and footer >= 0):
        raise InputError(f"--footer must be a number of rows, 0 or more, and not {footer!r}.")
    if limits not in (None, *SUBSTITUTES):
        raise InputError(
            f"--detection-limits must be one of {', '.join(SUBSTITUTES)}, and not {limits!r}."
        )
    if given.get("transpose") not in (None, True, False):
        raise InputError(f"transpose must be True or False, and not {given['transpose']!r}.")
    return Layout(
        given.get("sheet"),
        _separator(given.get("separator")),
        decimal,
        _header(given.get("header")),
        footer,
        _encoding(given.get("encoding")),
        bool(given.get("transpose")),
        frozenset(read_codes(given.get("missing")) or ()),
        limits,
    )


def _separator(separator: object) -> str | None:
    if separator is None:
        return None
    mark = _SEPARATOR_NAMES.get(str(separator).lower(), str(separator))
    if len(mark) != 1 or mark in '"\r\n\0':
        raise InputError(f"--separator must be one character, tab or space, and not {separator!r}.")
    return mark


def _header(header: object) -> int | Literal["none"] | None:
    if header is None:
        return None
    text = str(int(header) if isinstance(header, bool) else header).strip().lower()
    if text == "none" or header is False:
        return "none"
    if not (text.isdecimal() and len(text) < 19 and int(text) >= 1):
        raise InputError(f"--header must be a line number from 1, or none, and not {header!r}.")
    return int(text)


def _encoding(name: str | None) -> str | None:
    try:
        return name if name is None else io.TextIOWrapper(io.BytesIO(), name).encoding
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"--encoding must name a text encoding, such as cp1250 or shift_jis, and not {name!r}."
        ) from None
