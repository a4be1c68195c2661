"""--test-kennard-stone: test rows chosen from the inputs."""

from __future__ import annotations

import re

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._checks import shown
from mlpselect._errors import InputError
from mlpselect._table.task import Task
from mlpselect._validation.kennard_stone import kennard_stone

_SPELLING = re.compile(r"(?:([0-9]{1,9})|([0-9]*[.,]?[0-9]+) ?(%?))(:unscaled)?")


def chosen_test_rows(whole: Task, size: str, notes: list[str]) -> Bools:
    """Of a task that still has all the rows. A note lets the user repeat the split."""
    if not (found := _SPELLING.fullmatch(size.strip().lower())):
        raise InputError(
            "--test-kennard-stone takes a number of samples, or a share such as 0.25 or 25%, "
            f"perhaps followed by :unscaled; not {shown(size)}."
        )
    count, share, percent, unscaled = found.groups()
    _, test = kennard_stone(
        whole.X[whole.inputs],
        int(count) if count else float(share.replace(",", ".")) / (100 if percent else 1),
        groups=whole.groups,
        scale=not unscaled,
        categorical=whole.options["categorical"],
    )
    runs = np.split(test + 1, np.flatnonzero(np.diff(test) > 1) + 1)
    listed = ",".join(f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs)
    notes.append(f"Kennard–Stone chose --test-rows {listed}.")
    return np.isin(np.arange(len(whole.X)), test)
