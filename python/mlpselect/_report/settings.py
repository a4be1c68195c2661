"""The Python code that repeats a selection."""

from __future__ import annotations

import inspect
import math
import sys
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._settings import DECLARED, NOT_FOR_TRAIN, RUNNING

if TYPE_CHECKING:
    from mlpselect._result.selection import Selection


class NoCodeError(Exception):
    """Only the caller has it: a function, a random generator, or a class of their own script."""


def code_for(value: Any, imports: dict[str, str]) -> str:
    """An expression for the value. The names that it needs join `imports`, with their modules."""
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
    """The thing's name, which joins `imports` with the outermost package that offers it."""
    name: str = thing.__name__
    for module in accumulate(home.split("."), "{}.{}".format):
        is_there = module != "__main__" and getattr(sys.modules.get(module), name, None) is thing
        if is_there and imports.setdefault(name, module) == module:
            return name
    raise NoCodeError


def python_call(selection: Selection) -> list[str]:
    """Lines of code. What only the caller has (X, Y, groups, ...) appears by name."""
    function, arguments, imports = "select", [], dict[str, str]()
    if selection.outcome in ("inputs_removed", "all_inputs"):
        function, arguments = "eliminate_inputs", [_candidate_line(selection, -1, imports)]
    elif selection.baseline:
        function = "train"
        arguments += ["groups=False,"] * (selection.n_groups is None)
        arguments += ["blocks=blocks,"] * any(
            n.code == "blocks_averaged" for n in selection.warnings
        )
        arguments += [f"limits={limits!r},"] if (limits := selection.model.limits) else []
    elif not selection.searched:
        places = range(len(selection.candidates))
        arguments += ["[", *(f"    {_candidate_line(selection, i, imports)}" for i in places), "],"]
    if selection.test_predictions is not None:
        arguments.append("test=(X_test, Y_test),")
    if selection.n_groups is not None:
        arguments.append("groups=groups,")
    if selection.weighted:
        arguments.append("weights=weights,")
    # A network that is listed shows its activation only if that is not the default.
    is_listed = function != "select" or not selection.searched
    left_out = NOT_FOR_TRAIN if selection.baseline else ("activation",) * is_listed
    settings = [
        "folds=folds," if name == "folds" and isinstance(value, tuple) else f"{name}={value!r},"
        for name, value in selection.options.items()
        if value is not None and DECLARED[name].metadata["kind"] != RUNNING and name not in left_out
    ]
    arguments += [" ".join(settings[first : first + 4]) for first in range(0, len(settings), 4)]
    imports[function] = "mlpselect"
    return [
        *(
            f"from {module} import {', '.join(sorted(n for n in imports if imports[n] == module))}"
            for module in sorted(set(imports.values()))
        ),
        "",
        f"selection = {function}(",
        *(f"    {line}" for line in ["X, Y,", *arguments]),
        ")",
    ]


def _candidate_line(selection: Selection, place: int, imports: dict[str, str]) -> str:
    candidate = selection.candidates[place]
    spec = candidate.network
    if (estimator := getattr(spec, "estimator", None)) is None:
        imports[type(spec).__name__] = "mlpselect"
        return f"{spec!r},"
    needed = dict(imports)
    try:
        code = code_for(estimator, needed)
    except NoCodeError:
        return f"regressor_{place + 1},  # {candidate.label!r}"
    imports |= needed
    return f"{code},"
