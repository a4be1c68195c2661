"""Candidates from words. A network goes by its size, and any other kind by its engine's name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mlpselect._checks import shown
from mlpselect._engines import engine_named
from mlpselect._errors import InputError
from mlpselect._registry import ENGINES, PRIORS
from mlpselect._spec.candidates import Network, Spec
from mlpselect._spec.words import RANGE, check_count, read_range, read_settings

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
            own = {field: defaults[field] for field in kind._parameters() if field in defaults}
            return kind._from_word(parts, own)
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


def _kinds() -> dict[str, type[Spec]]:
    kinds = {name: engine_named(name).spec_type for name in ENGINES if name not in PRIORS}
    return {
        word: kind
        for name, kind in kinds.items()
        if kind._has_a_word
        for word in (name.replace("_", "-"), *kind._other_words)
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
