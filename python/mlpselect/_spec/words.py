"""The parts of a candidate's word on the command line, such as pls:5-25:scale."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mlpselect import _limits as limits
from mlpselect._checks import shown
from mlpselect._errors import InputError

if TYPE_CHECKING:
    from mlpselect._spec.candidates import Spec

RANGE = r"(\d{1,18})(?:\s*(?:-|–|:|\.\.)\s*(\d{1,18}))?"
_CONSTANTS = {"true": True, "false": False}


def read_range(text: str) -> range:
    """A number, or an inclusive range. Anything else is empty."""
    match = re.fullmatch(RANGE, text.strip())
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)


def check_count(count: int) -> None:
    if count > limits.MAX_CANDIDATES:
        raise InputError(
            f"that makes {count:,} candidates; the limit is {limits.MAX_CANDIDATES:,}."
        )


def read_settings(parts: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    """From NAME=VALUE, where a NAME alone is true."""
    settings = {}
    for part in parts:
        given, has_value, text = (each.strip() for each in part.partition("="))
        if (name := given.replace("-", "_")) not in names:
            raise InputError(f"{shown(given)} is not a setting. There are: {', '.join(names)}.")
        settings[name] = _read_value(text) if has_value else True
    return settings


def read_fields(kind: type[Spec], parts: Sequence[str], defaults: Mapping[str, Any]) -> list[Spec]:
    """A range for the kind's positional field, if it has one, and then settings."""
    positional = [field for field in dataclasses.fields(kind) if not field.kw_only]
    sizes: list[dict[str, Any]] = [{}]
    if positional and parts and (numbers := read_range(parts[0])):
        check_count(len(numbers))
        sizes, parts = [{positional[0].name: number} for number in numbers], parts[1:]
    settings = {**defaults, **read_settings(parts, kind._parameters())}
    for field in positional:
        if field.default is dataclasses.MISSING and field.name not in settings | sizes[0]:
            raise InputError(f"its {field.name} must follow a colon, as a number or a range.")
    return [kind(**settings | size) for size in sizes]


def _read_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _CONSTANTS.get(text.lower(), text)
