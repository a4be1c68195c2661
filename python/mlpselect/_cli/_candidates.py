"""From --hidden, and flags with several values, to a list of networks."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from mlpselect import _limits as limits
from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._spec.candidates import Network, Spec

_RANGE = re.compile(r"(\d{1,18})(?:\s*(?:-|–|:|\.\.)\s*(\d{1,18}))?")
_LAYERS = re.compile(r"\d{1,18}(\s*[x×]\s*\d{1,18})+")
_LINEAR = re.compile(r"\blinear\b")


def parse_ranges(text: str, flag: str, example: str) -> list[range]:
    """Inclusive ranges and single numbers, with commas between."""
    ranges = []
    for item in text.split(","):
        match = _RANGE.fullmatch(item.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(
                f"{flag} takes a list such as {example}, and {shown(item)} does not fit."
            )
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


def parse_hidden(text: str) -> list[tuple[int, ...]]:
    sizes: list[tuple[int, ...]] = []
    for item in text.lower().strip(" ,").split(","):
        if _LAYERS.fullmatch(item.strip()):
            sizes.append(tuple(map(int, re.findall(r"\d+", item))))
            continue
        (widths,) = parse_ranges(_LINEAR.sub("0", item), "--hidden", "0-7,10,6x3")
        _check_count(len(sizes) + len(widths))
        sizes += [(width,) for width in widths]
    return sizes


def build_candidates(
    hidden: str | None, varying: Mapping[str, Sequence[Any]], activation: str
) -> list[Spec] | None:
    """Every size with every combination of the fields that were given several values."""
    if hidden is None:
        if varying:
            flag = "--" + next(iter(varying))
            raise InputError(f"to compare several values of {flag}, name the sizes with --hidden.")
        return None
    sizes = parse_hidden(hidden)
    _check_count(len(sizes) * math.prod(map(len, varying.values())))
    return [
        Network(size, **{"activation": activation} | dict(zip(varying, values, strict=True)))
        for values in product(*varying.values())
        for size in sizes
    ]


def _check_count(count: int) -> None:
    if count > limits.MAX_CANDIDATES:
        raise InputError(
            f"that makes {count:,} candidates; the limit is {limits.MAX_CANDIDATES:,}."
        )
