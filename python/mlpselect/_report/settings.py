"""What it takes to repeat a selection."""

from __future__ import annotations

import platform
from typing import TYPE_CHECKING

import numpy as np

import mlpselect
from mlpselect._core.loader import instruction_set
from mlpselect._spec.options import DECLARED, RUNNING

if TYPE_CHECKING:
    from mlpselect import Selection


def python_call(selection: Selection) -> list[str]:
    """Lines of code. What only the caller has (X, Y, groups, ...) appears by name."""
    function, arguments = "select", []
    if selection.outcome in ("inputs_removed", "all_inputs"):
        function, arguments = "eliminate_inputs", [f"{selection.candidates[-1].network!r},"]
    elif not selection.searched:
        arguments += ["[", *(f"    {each.network!r}," for each in selection.candidates), "],"]
    if selection.test_predictions is not None:
        arguments.append("test=(X_test, Y_test),")
    if selection.n_groups is not None:
        arguments.append("groups=groups,")
    if selection.weighted:
        arguments.append("weights=weights,")
    settings = [
        "folds=folds," if name == "folds" and isinstance(value, tuple) else f"{name}={value!r},"
        for name, value in selection.options.items()
        if value is not None and DECLARED[name].metadata["kind"] != RUNNING
    ]
    arguments += [" ".join(settings[first : first + 4]) for first in range(0, len(settings), 4)]
    return [
        f"from mlpselect import Network, {function}",
        "",
        f"selection = {function}(",
        *(f"    {line}" for line in ["X, Y,", *arguments]),
        ")",
    ]


def versions(selection: Selection) -> str:
    return (
        f"mlpselect {mlpselect.__version__} ({instruction_set()}), NumPy {np.__version__}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}. "
        f"Fingerprint of the training data: {selection.fingerprint[:16]}."
    )
