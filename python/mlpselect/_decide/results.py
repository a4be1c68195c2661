"""What the functions of this package share at their two ends."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._errors import SelectionWarning
from mlpselect._findings.finding import Finding, as_notices, only_informs
from mlpselect._model.prediction_frame import unused_name

MOST_SETTINGS = 1_000


def read_seed(seed: Any) -> np.random.Generator:
    return np.random.default_rng(int(checks.whole_number(0, 2**64 - 1)("seed", seed)))


def side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The left one keeps its index and its names."""
    added: dict[str, Any] = {}
    for name, column in right.items():
        taken = {*map(str, left.columns), *added, *(set(map(str, right.columns)) - {str(name)})}
        added[unused_name(str(name), taken)] = column.to_numpy()
    return pd.concat([left, pd.DataFrame(added, left.index)], axis=1)


def with_findings(frame: pd.DataFrame, findings: Iterable[Finding]) -> pd.DataFrame:
    """From the function behind a public one, so that the warning points at that one's caller."""
    notices = frame.attrs["warnings"] = as_notices(findings)
    if serious := [notice for notice in notices if not only_informs(notice)]:
        warnings.warn("\n".join(serious), SelectionWarning, stacklevel=4)
    return frame
