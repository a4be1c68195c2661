"""Candidates from words: a network by its size, as in 6x3, and others as in pls:5-25:scale."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

from mlpselect import _checks as checks
from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._models import KINDS, kind_named
from mlpselect._models.kind import Kind
from mlpselect._spec import PRIORS, Network, Spec

RANGE = r"(\d{1,18})(?:\s*(?:-|–|:|\.\.)\s*(\d{1,18}))?"
_CONSTANTS = {"true": True, "false": False}
_LINEAR = re.compile(r"\blinear\b")
_NETWORK = re.compile(
    rf"(?:(?P<layers>\d{{1,18}}(?:\s*[x×]\s*\d{{1,18}})+)|(?P<widths>{RANGE}))"
    r"(?P<settings>(?:\s*:\s*[a-z][^:]*)*)"
)


def read_word(word: str, flag: str, defaults: Mapping[str, Any]) -> list[Spec]:
    """`defaults` fill the fields that its kind has and that the word leaves open."""
    name, *parts = (part.strip() for part in word.split(":"))
    match = _NETWORK.fullmatch(_LINEAR.sub("0", word.strip().lower()))
    try:
        if match and (match["layers"] or read_range(match["widths"])):
            return _networks(match, defaults)
        if kind := _kinds().get(name.lower().replace("_", "-")):
            own = {
                name: defaults[name] for name in kind.spec_type._parameters() if name in defaults
            }
            return kind.from_word(parts, own) or read_fields(kind.spec_type, parts, own)
    except InputError as error:
        raise InputError(f"{flag} {shown(word)}: {error}") from None
    raise InputError(
        f"{flag} takes a list such as 0-7,6x3,8:{PRIORS[-1]}, and {shown(word)} does not fit. "
        f"The other kinds are: {', '.join(_kinds())}."
    )


def word_for(spec: Spec) -> str:
    """Its kind and size, without its settings."""
    if spec._engine is None:
        return str(spec._sizes)
    sizes = [getattr(spec, field.name) for field in fields(spec) if not field.kw_only]
    sizes = [each for each in sizes if not isinstance(each, tuple)]  # a blend's parts
    return ":".join([spec._engine.replace("_", "-"), *map(str, filter(None, sizes))])


def _kinds() -> dict[str, Kind]:
    kinds = {name: kind_named(name) for name in KINDS if name not in PRIORS}
    return {
        word: kind
        for name, kind in kinds.items()
        if kind.spec_type._has_a_word
        for word in (name.replace("_", "-"), *kind.spec_type._other_words)
    }


def _networks(match: re.Match[str], defaults: Mapping[str, Any]) -> list[Spec]:
    parts = [part.strip() for part in match["settings"].split(":")[1:]]
    parts = [part if "=" in part else f"prior={part}" for part in parts]
    settings = {**defaults, **read_settings(parts, Network._parameters()[1:])}
    if match["layers"]:
        return [Network([int(each) for each in re.findall(r"\d+", match["layers"])], **settings)]
    widths = read_range(match["widths"])
    check_count(len(widths))
    return [Network(width, **settings) for width in widths]


def read_range(text: str) -> range:
    """A number, or an inclusive range. Anything else is empty."""
    match = re.fullmatch(RANGE, text.strip())
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)


def check_count(count: int) -> None:
    if count > checks.MAX_CANDIDATES:
        raise InputError(
            f"that makes {count:,} candidates; the limit is {checks.MAX_CANDIDATES:,}."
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
