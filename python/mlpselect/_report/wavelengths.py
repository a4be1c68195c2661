"""The wavelengths that a calibration rests on, in a line for each constituent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpselect._result.calibration import outputs_without_signal
from mlpselect._result.spectra import is_calibration

if TYPE_CHECKING:
    from mlpselect import Selection

_NAMED_BANDS = 3
_LEAST_SHARE = 0.05  # what each band would have, if all mattered alike


def wavelength_lines(selection: Selection) -> list[str]:
    if not is_calibration(selection):
        return []
    bands, lines = selection.bands(), []
    bands = bands[~bands["output"].isin(outputs_without_signal(selection))]
    for name, own in bands[bands["share"] >= _LEAST_SHARE].groupby("output", sort=False):
        top = own.nlargest(_NAMED_BANDS, "share")
        spans = [
            (first if first == last else f"{first} to {last}") + f" ({share:.0%})"
            for first, last, share in zip(top["first"], top["last"], top["share"], strict=True)
        ]
        lines.append(f"{name}: rests most on {', '.join(spans)}.")
    return lines
