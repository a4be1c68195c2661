"""The report's sections on what the inputs do."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from mlpselect._errors import InputError, SelectionWarning
from mlpselect._report.drawing import MOST_NAMES, short
from mlpselect._report.effects import draw_curve, draw_indices, panels_of, scale_of
from mlpselect._report.markup import element, picture, section, table
from mlpselect._report.text import significant

if TYPE_CHECKING:
    import pandas

    from mlpselect import Model

_MOST_OUTPUTS, _CURVES, _SIDE_BY_SIDE, _MOST_INTERACTIONS = 6, 4, 2, 8


def input_sections(model: Model) -> list[str]:
    """None for a spectrum, whose channels nobody sets one at a time."""
    if len(model.input_names) > MOST_NAMES:
        return []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SelectionWarning)  # the page says it
            indices = model.sensitivity()
    except InputError:  # an old pickle of pretreated spectra knows no ranges
        return []
    by_output = [own for _, own in indices.groupby("output", sort=False)][:_MOST_OUTPUTS]
    rest = ""
    if len(model.output_names) > _MOST_OUTPUTS:
        rest = f" These are the first {_MOST_OUTPUTS} outputs; mlpselect.plot draws any of them."
    height = 1.2 + 0.2 * len(model.input_names)
    return [
        section(
            "What each input does",
            f"Each output against the inputs that matter most to it, up to {_CURVES}. The band is "
            "a 95% interval for the mean of many runs, and a curve is dashed outside the training "
            "rows. The other inputs stay at a typical setting, unless they must follow to stay "
            f"among those rows.{rest}",
            *_curves(model, by_output),
        ),
        section(
            "Sensitivity",
            "The share of each output's variance that an input causes alone, and in total with its "
            f"interactions (Sobol' indices). The line is the total's 95% interval.{rest}",
            *(element("p", notice, "aside") for notice in indices.attrs["warnings"]),
            *(
                picture(
                    "Sensitivity to each input",
                    height,
                    *(partial(draw_indices, own) for own in by_output[k : k + _SIDE_BY_SIDE]),
                )
                for k in range(0, len(by_output), _SIDE_BY_SIDE)
            ),
            _interactions(indices),
        ),
    ]


def _curves(model: Model, by_output: list[pandas.DataFrame]) -> Iterator[str]:
    for own, every in zip(by_output, panels_of(model.effects()), strict=False):
        by_name = {curve["input"].iloc[0]: curve for curve in every}
        curves = [by_name[name] for name in own["input"] if name in by_name][:_CURVES]
        painters = (partial(draw_curve, curve, scale_of(curves)) for curve in curves)
        yield picture(f"Effects on {own['output'].iloc[0]}", 2.3, *painters)


def _interactions(indices: pandas.DataFrame) -> str:
    ranked = indices[indices["interaction"] > 0].sort_values("interaction", ascending=False)
    columns = ranked[["output", "input", "interacts_with", "interaction"]]
    rows = {
        (short(output), " and ".join(map(short, sorted(pair)))): significant(size, 2)
        for output, *pair, size in columns.itertuples(index=False)
    }
    headers = ["output", "strongest interactions", "share of the variance"]
    listed = [[*names, size] for names, size in rows.items()][:_MOST_INTERACTIONS]
    return table(headers, listed, words=headers[:2]) if listed else ""
