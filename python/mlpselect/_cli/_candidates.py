"""From --hidden, --model and flags with several values, to a list of candidates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from mlpselect._engines.words import read_word
from mlpselect._errors import InputError
from mlpselect._spec.candidates import Spec
from mlpselect._spec.words import check_count


def build_candidates(
    flags: Mapping[str, Any], varying: Mapping[str, Sequence[Any]]
) -> list[Spec] | None:
    """Every word with every combination of those of its fields that were given several values."""
    words = [
        (word, f"--{name}")
        for name in ("hidden", "model")
        if flags.get(name) is not None
        for word in flags[name].strip(" ,").split(",")
    ]
    if not words:
        if varying:
            raise InputError(
                f"to compare several values of --{next(iter(varying))}, name the candidates with "
                "--hidden or --model."
            )
        return None
    check_count(len(words) * math.prod(map(len, varying.values())))
    # A kind without a field comes out the same for each of its values. Two copies of a regressor
    # are not equal, but they print alike.
    candidates: dict[tuple[str, str], Spec] = {}
    for values in product(*varying.values()):
        for word, flag in words:
            for each in read_word(word, flag, dict(zip(varying, values, strict=True))):
                candidates.setdefault((repr(each), repr(each.inputs)), each)
            check_count(len(candidates))
    for name, given in varying.items():
        taken = {getattr(each, name) for each in candidates.values()}
        if len(taken) == 1 < len(set(map(str, given))):
            raise InputError(
                f"--{name} has several values, but they apply to none of the candidates."
            )
    return list(candidates.values())
