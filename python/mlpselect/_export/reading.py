"""The steps from raw inputs to standardised ones, and from standardised outputs to raw ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._export.program import TINY, Values, choose, join
from mlpselect._model.trained import Trained
from mlpselect._table.inputs import InputMap
from mlpselect._table.outputs import MeanMap, OutputMap
from mlpselect._table.spectra import Detrend, Filter, Msc, Step, read_steps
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
        values = after_steps(values, inputs.steps, inputs.reference) - inputs.centre
        return (values if inputs.directions is None else values @ inputs.directions) / inputs.scale


def after_steps(values: Values, steps: Sequence[str], reference: Floats | None = None) -> Values:
    for step in read_steps(steps, values.size, reference):
        before, own, after = np.split(np.arange(values.size), [step.first, step.span.stop])
        parts = [values.take(before)] if len(before) else []
        parts.append(_after_step(values.take(own), step))
        values = join([*parts, values.take(after)] if len(after) else parts)
    return values


def _after_step(values: Values, step: Step) -> Values:
    match step:
        case Filter():
            return values.then("filter", values.size, step.taps.T)
        case Detrend():
            return values - values @ step.basis @ step.basis.T
        case Msc():
            values = _centred(values)
            gain = values @ step.gauge[:, None]
            return values / (gain + gain("equal", 0)) + float(step.reference.mean())
    return _standard_normal_variate(values)


def _centred(values: Values) -> Values:
    values = values - values.take([0])
    return values - values.fold("add") / values.size


def _standard_normal_variate(values: Values) -> Values:
    values = _centred(values)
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


def as_mean(centre: Values, outputs: OutputMap) -> Values:
    """As `OutputMap.to_mean`, from the transformed centre."""
    mean = outputs.mean or MeanMap.plain(centre.size)
    y = _transform_undone(centre * mean.gain + mean.shift, outputs.transform)
    if outputs.limits is None:
        return y
    low, high = outputs.limits.clip(-_NO_LIMIT, _NO_LIMIT)
    clipped = y.clip(low, high)
    if (is_soft := mean.softness > 0).any():
        softness, ends = np.where(is_soft, mean.softness, 1), np.where(is_soft, [low, high], 0)
        below, above = (_softplus((y - end) / softness) for end in ends)
        clipped = choose(0, mean.softness, (below - above) * softness + ends[0], clipped)
    for signs in () if outputs.totals is None else outputs.totals:
        excess = ((clipped - y) * signs).fold("add")
        size = (clipped("abs") * np.abs(signs)).fold("add") + excess("abs")
        room = (clipped - choose(0, excess * signs, low, high))("abs")("min", size) * np.abs(signs)
        clipped = clipped - excess * signs * (room / room.fold("add")("max", TINY))
        clipped = clipped.clip(low, high)
    return clipped.clip(low, high)


def _softplus(values: Values) -> Values:
    return values("max", 0) + ((0 - values("abs"))("max", -MAX_EXPONENT)("exp") + 1)("log")


def _transform_undone(values: Values, transform: Transform) -> Values:
    if transform.kind == "none":
        return values
    if transform.kind == "log":
        return values("min", MAX_EXPONENT)("exp")
    power, size = choose(values, 0, 2 - transform.power, transform.power), values("abs")
    logs = choose(0, power, (power * size + 1)("log") / power("max", TINY), size)
    largest = MAX_EXPONENT - np.log(np.maximum(transform.unit, 1))
    return (logs("min", largest)("exp") - 1) * choose(values, 0, -transform.unit, transform.unit)
