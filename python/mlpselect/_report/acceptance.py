"""What a report on a calibration opens and closes with: the figures to accept, and who did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._report.drawing import short
from mlpselect._report.markup import element, section, table
from mlpselect._report.text import figure_text, significant

_FIGURES = {"n": "samples", "rmse": "RMSEP", "bias": "bias", "slope": "slope", "rpd": "RPD"}
KEY = (
    "Bias is the mean of predicted less reference. The slope is of reference on predicted. RPD is "
    "the references' standard deviation over that of the errors. A sample is outside if its inputs "
    "are unlike the calibration's; such samples count in the figures too."
)


def key_figures(
    figures: Sequence[Mapping[Any, Any]],
    observed: Floats,
    outside: Sequence[int],
    level: float,
    error: str = "RMSEP",
) -> str:
    """Each of `figures` is an output's, with its coverage."""
    rows = [
        [
            short(row["output"], 60),
            *(figure_text(name, row) for name in _FIGURES),
            _range(values[~np.isnan(values)]),
            figure_text("coverage", row),
            str(count),
        ]
        for row, values, count in zip(figures, observed.T, outside, strict=True)
    ]
    names = (_FIGURES | {"rmse": error}).values()
    headers = ["constituent", *names, "reference range", f"in {100 * level:g}% interval", "outside"]
    return f'<div class="key">{table(headers, rows, words=["constituent"])}</div>'


def _range(values: Floats) -> str:
    return (
        " to ".join(significant(end(), 4) for end in (values.min, values.max))
        if len(values)
        else ""
    )


def signature() -> str:
    blanks = "".join(element("div", label) for label in ("Name", "Date", "Signature"))
    roles = (
        f'<div class="signature">{element("b", role)}{blanks}</div>'
        for role in ("Prepared by", "Approved by")
    )
    return section("Approval", "", *roles)
