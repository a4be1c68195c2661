"""The settings of `estimate_units` and their checks. Light enough for the command's help."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from mlpselect import _checks as checks
from mlpselect._errors import InputError
from mlpselect._settings import DATA, FITTING, NETWORK, RUNNING, Options, read_options

DEFAULT_BOUND = 20.0
DEFAULT_ETA = 0.1

# Each built-in penalty's title, and its price for one weight on n rows.
PENALTIES: dict[str, tuple[str, Callable[[int], float]]] = {
    "bic": ("BIC", lambda n: math.log(n) / 2),
    "hannan-quinn": ("Hannan-Quinn", lambda n: math.log(math.log(n))),
    "aic": ("AIC", lambda n: 1.0),
}

OPTION_KINDS = (DATA, NETWORK, FITTING, RUNNING)
# Options that would change the likelihood or cut its search short. Only these values are taken.
FIXED_OPTIONS = {
    "prior": Options.prior,
    "decay": 0,
    "max_modes": 1,
    "noise": "gaussian",
    "time_budget": None,
}


def read_unit_options(given: Mapping[str, Any]) -> Options:
    options = read_options(given, OPTION_KINDS)
    for name, value in FIXED_OPTIONS.items():
        if given.get(name) is not None and options[name] != value:
            raise InputError(
                f"{name}={given[name]!r} does not apply: the number of units is estimated from "
                "the full maximum of a Gaussian likelihood, with no prior. Leave it out."
            )
    if options.components == "auto":
        raise InputError("components='auto' does not apply to this function. Give a number.")
    return replace(options, decay=0.0, max_modes=1)


def read_weight_set(bound: Any, eta: Any) -> tuple[float, float]:
    bound = checks.real_number(zero_allowed=False, most=1e6)("bound", bound)
    eta = checks.real_number(zero_allowed=False)("eta", eta)
    if not 1e-9 <= eta < bound:
        raise InputError(f"eta must be at least 1e-9 and below bound={bound:g}, not {eta:g}.")
    return bound, eta


def check_penalty(given: object) -> None:
    if not (callable(given) or (isinstance(given, str) and given.lower() in PENALTIES)):
        raise InputError(
            f"penalty must be one of {', '.join(map(repr, PENALTIES))}, or a function of the units "
            f"and the rows, penalty(k, n), not {given!r}."
        )
    if callable(given):
        try:
            inspect.signature(given).bind(1, 100)
        except TypeError:
            raise InputError(
                "penalty must take two arguments, the units and the rows: penalty(k, n)."
            ) from None
        except ValueError:  # a compiled function, which does not tell
            pass
