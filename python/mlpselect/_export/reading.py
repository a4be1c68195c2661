"""The steps from raw inputs to standardised ones, and from standardised outputs to raw ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Indices
from mlpselect._export.program import TINY, Values, choose
from mlpselect._model.trained import Trained
from mlpselect._table.inputs import InputMap
from mlpselect._table.outputs import OutputMap
from mlpselect._table.spectra import filter_matrix
from mlpselect._table.transforms import MAX_EXPONENT, Transform

_NO_LIMIT = 1e307  # spreadsheets have no infinity


@dataclass(frozen=True, eq=False)
class Row:
    """An export's inputs: the used columns, with a code for each category."""

    x: Values
    trained: Trained

    def encoded(self, columns: Indices) -> Values:
        schema, owners = self.trained.inputs, self.trained.inputs.owners
        place = {column: i for i, column in enumerate(self.trained.used_inputs)}
        values = self.x.take([place[owner] for owner in owners[columns]])
        is_category = np.array([schema.levels[owner] is not None for owner in owners[columns]])
        if not is_category.any():
            return values
        codes = (columns - np.searchsorted(owners, owners[columns]) + 1) * is_category
        return choose(0, codes, values("equal", codes), values)

    def standardised(self, inputs: InputMap) -> Values:
        values = self.encoded(inputs.columns)
        if inputs.warp:
            values = _warped(values, inputs.warp)
        values = after_steps(values, inputs.steps) - inputs.centre
        return (values if inputs.directions is None else values @ inputs.directions) / inputs.scale


def after_steps(values: Values, steps: Sequence[str]) -> Values:
    for step in steps:
        if step == "snv":
            values = _standard_normal_variate(values)
        else:
            values = values.then("filter", values.size, filter_matrix(step, _window(step)).T)
    return values


def _window(step: str) -> int:
    return int(step.split(":")[1])


def _standard_normal_variate(values: Values) -> Values:
    values = values - values.take([0])
    values = values - values.fold("add") / values.size
    values = values / values("abs").fold("max")("max", TINY)  # so that no square underflows
    return values / values.length()("max", TINY) * math.sqrt(values.size - 1)


def _warped(values: Values, warp: Transform) -> Values:
    """Not every target has log1p, so columns of power 1 pass by it, with all their digits."""
    power, scaled = choose(values, 0, 2 - warp.power, warp.power), values / warp.unit
    logs = (scaled("abs") + 1)("log")
    grown = ((power * logs)("min", MAX_EXPONENT / 2)("exp") - 1) / power("max", TINY)
    bent = choose(0, power, grown, logs) * choose(values, 0, -1, 1)
    return choose(0, warp.power != 1, bent, scaled)


def in_data_units(transformed: Values, outputs: OutputMap) -> Values:
    y = _transform_undone(transformed, outputs.transform)
    return y if outputs.limits is None else y.clip(*outputs.limits.clip(-_NO_LIMIT, _NO_LIMIT))


def _transform_undone(values: Values, transform: Transform) -> Values:
    if transform.kind == "none":
        return values
    if transform.kind == "log":
        return values("min", MAX_EXPONENT)("exp")
    power, size = choose(values, 0, 2 - transform.power, transform.power), values("abs")
    logs = choose(0, power, (power * size + 1)("log") / power("max", TINY), size)
    largest = MAX_EXPONENT - np.log(np.maximum(transform.unit, 1))
    return (logs("min", largest)("exp") - 1) * choose(values, 0, -transform.unit, transform.unit)
