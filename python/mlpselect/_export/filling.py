"""Fills the templates of exported files, with the ranges and the setting that they open with."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from mlpselect import __version__
from mlpselect._arrays import Floats
from mlpselect._fitted.trained import Trained
from mlpselect._optimize.inputs import Inputs

_TEMPLATES = Environment(
    loader=PackageLoader("mlpselect._export"),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def filled(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(version=__version__, **values)


_STEPS = 100  # of a slider, at least


@dataclass(frozen=True)
class Control:
    low: float
    high: float
    step: float
    start: float


def controls_of(trained: Trained, inputs: Inputs) -> list[Control]:
    widths = inputs.high - inputs.low
    steps = np.array([_round_step(each) for each in np.where(widths > 0, widths / _STEPS, 1)])
    steps = np.where(inputs.is_whole | inputs.is_category, np.maximum(steps, 1), steps)
    start = _start(trained, inputs, steps)
    columns = inputs.low.tolist(), inputs.high.tolist(), steps.tolist(), start.tolist()
    return [Control(*each) for each in zip(*columns, strict=True)]


def _round_step(most: float) -> float:
    power = math.floor(math.log10(most))
    return max(step for digit in (0.5, 1, 2, 5) if (step := float(f"{digit}e{power}")) <= most)


def _start(trained: Trained, inputs: Inputs, steps: Floats) -> Floats:
    """A typical setting that is inside the training data, in as round numbers as that allows."""
    typical = np.where(inputs.is_whole, inputs.typical.round(), inputs.typical)
    nearest = np.argsort((((inputs.rows - typical) / steps) ** 2).sum(axis=1), kind="stable")
    digits = [-math.floor(math.log10(step)) for step in steps]
    tries = np.array(
        [
            [
                round(value, places + more) if low < high else value
                for value, places, low, high in zip(
                    row, digits, inputs.low, inputs.high, strict=True
                )
            ]
            for row in [typical.tolist(), *inputs.rows[nearest[:10]].tolist()]
            for more in (0, 2, 12)
        ]
    )
    distances = trained.distance(inputs.encode(tries))
    return np.asarray(tries[np.maximum(distances, 1).argmin()])
