"""Code that builds a scikit-learn estimator again. Its repr is abridged, and has no imports."""

from __future__ import annotations

import inspect
import math
import sys
from itertools import accumulate
from typing import Any

import numpy as np


class NoCodeError(Exception):
    """Only the caller has it: a function, a random generator, or a class of their own script."""


def code_for(value: Any, imports: dict[str, str]) -> str:
    """An expression. The names that it needs join `imports`, each with its module."""
    if isinstance(value, np.ndarray):
        return f"{_imported(np.array, 'numpy', imports)}({code_for(value.tolist(), imports)})"
    if isinstance(value, np.generic):
        return code_for(value.item(), imports)
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or type(value) in (bool, int, float, str, range):
        return repr(value)
    if type(value) in (list, tuple):
        items = ", ".join(code_for(each, imports) for each in value)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    if type(value) is dict:
        pairs = (f"{code_for(k, imports)}: {code_for(v, imports)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, type) or not hasattr(value, "get_params"):
        raise NoCodeError
    defaults = {n: repr(p.default) for n, p in inspect.signature(type(value)).parameters.items()}
    arguments = (
        f"{name}={code_for(given, imports)}"
        for name, given in value.get_params(deep=False).items()
        if repr(given) != defaults.get(name)
    )
    return f"{_imported(type(value), type(value).__module__, imports)}({', '.join(arguments)})"


def _imported(thing: Any, home: str, imports: dict[str, str]) -> str:
    """From the outermost package that offers it."""
    name: str = thing.__name__
    for module in accumulate(home.split("."), "{}.{}".format):
        is_there = module != "__main__" and getattr(sys.modules.get(module), name, None) is thing
        if is_there and imports.setdefault(name, module) == module:
            return name
    raise NoCodeError
