"""A model's predictions, intervals and outside mark as one program, for all exports."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._fitted.domain import Leverage, whitening
from mlpselect._fitted.trained import Trained
from mlpselect._models.predictor import AVERAGING_ROUNDS, LEAST_VARIANCE, Blend, Member, Mixture
from mlpselect._models.program import (
    TINY,
    Pairs,
    Program,
    Spread,
    Values,
    choose,
    count_numbers,
    join,
    monomials,
    weighted_sum,
)
from mlpselect._table.maps import (
    InputMap,
    MeanMap,
    OutputMap,
    Step,
    read_steps,
)
from mlpselect._table.scaling import FARTHEST, MAX_EXPONENT, Transform
from mlpselect._table.schema import Levels
from mlpselect._transfer.predictor import Transferred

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
        if (is_flag := schema.is_flag[columns]).any():  # an export takes no missing input
            values = values * ~is_flag
        is_category = ~(schema.is_numeric[columns] | is_flag)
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
    for step in read_steps(steps, values.size):
        before, own, after = np.split(np.arange(values.size), [step.first, step.first + step.size])
        parts = [values.take(before)] if len(before) else []
        parts.append(_after_step(values.take(own), step, reference))
        values = join([*parts, values.take(after)] if len(after) else parts)
    return values


def _after_step(values: Values, step: Step, reference: Floats | None) -> Values:
    if step.table is not None and step.kind == "savgol":
        return values.then("filter", values.size, step.table.T)
    if step.table is not None:
        return values - values @ step.table @ step.table.T
    if step.kind == "snv" or reference is None:
        return _standard_normal_variate(values)
    own, values = reference[step.first : step.first + step.size], _centred(values)
    length = math.hypot(*(own - own.mean())) or math.inf
    gain: Values = values @ ((own - own.mean()) / length / length)[:, None]
    return values / (gain + gain("equal", 0)) + float(own.mean())


def _centred(values: Values) -> Values:
    values = values - values.take([0])
    return values - values.fold("add") / values.size


def _standard_normal_variate(values: Values) -> Values:
    values = _centred(values)
    values = values / values("abs").fold("max")("max", TINY)  # so that no square underflows
    return values / values.length()("max", TINY) * math.sqrt(values.size - 1)


def _warped(values: Values, warp: Transform) -> Values:
    """As `Transform.forward`. Not every target has log1p, so columns of power 1 bypass it."""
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


class _EncodedRow(Row):
    def encoded(self, columns: Indices) -> Values:
        return self.x.take(columns)


def as_original(row: Row, predictor: Transferred) -> Row:
    if (mapping := predictor.standardisation) is None:
        return type(row)(row.x, predictor.original)
    columns = np.flatnonzero(np.isin(row.trained.inputs.owners, row.trained.used_inputs))
    x, width = row.encoded(columns), len(mapping.offset)
    taken = x.take(np.searchsorted(columns, mapping.sources.T))
    values = (taken * mapping.taps.T.ravel()).fold("add", width) + mapping.offset
    if len(mapping.back):
        values += x @ mapping.into[columns] @ mapping.back
    return _EncodedRow(values, predictor.original)


def with_transfer_error(
    function: Values, noise: Values, predictor: Transferred, pairs: Pairs
) -> tuple[Values, Values]:
    """The original's two covariances, with a transfer's error added."""
    stretch = pairs.entries(np.outer(predictor.stretch, predictor.stretch))
    factor = predictor.original.predictor.law.variance_factor
    return (
        function * stretch + pairs.entries(predictor.bias_covariance),
        noise * (factor * stretch) + pairs.entries(predictor.added_noise),
    )


_NO_INPUTS = np.zeros((1, 0))


def prediction(row: Row) -> Values:
    return as_mean(_transformed_centre(row), row.trained.predictor.outputs)


def interval(row: Row, level: float) -> tuple[Values, Values]:
    predictor = row.trained.predictor
    outputs, size = predictor.outputs, np.abs(predictor.outputs.matrix).max(axis=0)
    size = np.where(size > 0, size, 1)  # of a constant
    # An output that is a mix of the others needs their covariances.
    pairs = Pairs.of(
        len(outputs.free), crossed=len(outputs.free) < len(size) and outputs.rest is None
    )
    function, noise = _covariances(row, predictor, pairs)
    unit, times = outputs.matrix / size, 1 + (pairs.first != pairs.second)[:, None]
    variances = (function + noise * predictor.law.variance_factor) @ (
        unit[pairs.first] * unit[pairs.second] * times
    )
    if outputs.rest is not None:
        variances = variances + (outputs.rest / size) ** 2
    half = variances("max", 0)("sqrt") * (size * row.trained.calibration.get().multiples(level))
    centre = _transformed_centre(row)
    return in_data_units(centre - half, outputs), in_data_units(centre + half, outputs)


def _transformed_centre(row: Row) -> Values:
    predictor = row.trained.predictor
    return _centre(row, predictor).affine(predictor.outputs.matrix, predictor.outputs.offset)


def _centre(row: Row, predictor: Mixture) -> Values:
    if isinstance(predictor, Transferred):
        return _centre(as_original(row, predictor), predictor.original.predictor)
    parts = [(_average(row, part), w) for part, w in predictor.weighted_parts if w.any()]
    return weighted_sum([centre for centre, _ in parts], np.array([w for _, w in parts]))


def _average(row: Row, mixture: Mixture) -> Values:
    each = [_outputs(row, member) for member in mixture.members]
    mean, values = weighted_sum(each, mixture.shares), join(each)
    reach = mixture.reach
    for _ in range(0 if reach is None else AVERAGING_ROUNDS):
        offsets = (values - mean) / reach
        pull = np.repeat(mixture.shares, mean.size) / (offsets * offsets + 1)("sqrt")
        mean = (pull * values).fold("add", mean.size) / pull.fold("add", mean.size)
    return mean


def _outputs(row: Row, member: Member) -> Values:
    if not member.inputs.width:
        return row.x.program.values(member.outputs(_NO_INPUTS))
    return member.program(row.standardised(member.inputs))


def _covariances(row: Row, predictor: Mixture, pairs: Pairs) -> tuple[Values, Values]:
    """The function's covariance, with the members' disagreement, and the noise's scale matrix."""
    if isinstance(predictor, Transferred):
        own = _covariances(as_original(row, predictor), predictor.original.predictor, pairs)
        return with_transfer_error(*own, predictor, pairs)
    if isinstance(predictor, Blend):
        return _of_a_blend(row, predictor, pairs)
    members, shares = predictor.members, predictor.shares
    spreads = [_spread(row, member, pairs) for member in members]
    function = weighted_sum([own for own, _ in spreads], shares)
    if len(members) > 1:
        offsets = join([_outputs(row, member) for member in members]) - _average(row, predictor)
        function += (pairs.outer(offsets) * np.repeat(shares, len(pairs))).fold("add", len(pairs))
    constant = row.x.program.values
    if not any(own for _, own in spreads):
        return function, constant(pairs.entries(predictor.typical_noise))
    noise = [
        own or constant(pairs.entries(member.covariance))
        for (_, own), member in zip(spreads, members, strict=True)
    ]
    return function, weighted_sum(noise, shares)


def _spread(row: Row, member: Member, pairs: Pairs) -> Spread:
    if member.inputs.width:
        return member.spread_program(row.standardised(member.inputs), pairs)
    fixed, constant = member.forecast(_NO_INPUTS), row.x.program.values
    return constant(pairs.entries(fixed.function)), constant(pairs.entries(fixed.noise))


def _of_a_blend(row: Row, blend: Blend, pairs: Pairs) -> tuple[Values, Values]:
    """A blend's `_covariances`: its parts' variances pooled geometrically, plus their spread."""
    recipe, d = blend.recipe, pairs.outputs
    lends = np.asarray(recipe.spread.any(axis=1))
    shares = recipe.spread[lends]
    parts = [
        _covariances(row, part, pairs.only_for(own > 0))
        for part, own in zip(compress(blend.parts, lends), shares, strict=True)
    ]
    variances = join([pairs.diagonal(f + n) for f, n in parts])("max", LEAST_VARIANCE)
    pooled = (variances("log") * shares.ravel()).fold("add", d)("exp") * recipe.scale
    roots = (pooled / variances)("sqrt")
    own = pairs.outer(roots * np.sqrt(shares).ravel())
    functions, noises = map(join, zip(*parts, strict=True))
    function, noise = ((each * own).fold("add", len(pairs)) for each in (functions, noises))
    if pairs.are_crossed:
        each = noises * pairs.outer(roots) * np.repeat(shares.mean(axis=1), len(pairs))
        shape = each.fold("add", len(pairs))
        stretch = pairs.diagonal(noise) / pairs.diagonal(shape)("max", LEAST_VARIANCE)
        noise = shape * pairs.outer(stretch("sqrt"))
    offsets = join([_centre(row, part) for part in blend.parts]) - _centre(row, blend)
    apart = pairs.outer(offsets * np.sqrt(recipe.centre).ravel())
    return function + apart.fold("add", len(pairs)), noise


def distance(row: Row) -> Values:
    domain = row.trained.domain.get()
    u = (after_steps(row.encoded(domain.columns), domain.steps) - domain.centre) / domain.scale
    u = u.clip(-FARTHEST, FARTHEST)
    along = u @ domain.basis
    scores, landmarks = along / domain.deviations, domain.landmarks
    squares = scores.then("distances", len(landmarks), landmarks, np.ones(scores.size))
    lengths = [scores.length(), (u - along @ domain.basis.T).length(), squares.fold("min")("sqrt")]
    if domain.relations.size:
        lengths.append((monomials(u, domain.terms) @ domain.relations).length())
    ratios = [join(lengths) / domain.limits[: len(lengths)]]
    if domain.leverage is not None:
        ratios.append(_leverage(row, domain.leverage))
    if domain.holes is not None:
        columns, middles, halves = domain.holes.T
        ratios.append(2 - (u.take(columns) - middles)("abs") / halves)
    if domain.constants.size:
        changes = (row.encoded(domain.constant_columns) - domain.constants)("abs")
        ratios.append(changes("min", FARTHEST * domain.tolerances) / domain.tolerances)
    return join(ratios).fold("max")


def _leverage(row: Row, leverage: Leverage) -> Values:
    member = leverage.member
    if not member.inputs.width:
        return row.x.program.values(leverage.ratio(np.zeros((1, 0))))
    z = row.standardised(member.inputs).clip(-FARTHEST, FARTHEST)
    moves = [each @ leverage.probes for each in member.by_weights(z, whitening(member).T)]
    return join(moves).length() / (math.sqrt(len(moves)) * leverage.limit)


_MOST_NUMBERS = 10_000_000  # of a file with intervals: 80 MB in binary, and 200 MB as C


class TooLargeError(InputError):
    """The form cannot hold the model."""

    def __init__(self, found: str) -> None:
        super().__init__(f"{found} Export a small imitation instead: model.compact() (--compact).")


@dataclass(frozen=True, eq=False)
class Plan:
    description: str
    notes: list[str]  # what a reader of the file should know
    input_names: list[str]
    levels: list[Levels]
    output_names: tuple[str, ...]
    x: Values
    prediction: Values
    distance: Values
    level: float | None = None
    bounds: tuple[Values, ...] = ()  # lower and upper, if there is a level

    @property
    def results(self) -> list[Values]:
        return [self.prediction, self.distance, *self.bounds]

    @property
    def percent(self) -> str:
        return f"{100 * (self.level or 0):.10g}%"

    def check_size(self, *, with_factors: bool = True) -> None:
        count = count_numbers(self.results, with_factors=with_factors) if self.bounds else 0
        if count > _MOST_NUMBERS:
            raise TooLargeError(
                f"with its intervals this model holds {count:,} numbers; an export takes at most "
                f"{_MOST_NUMBERS:,}."
            )


def plan_of(trained: Trained, level: float | None = None, notes: Sequence[str] = ()) -> Plan:
    schema = trained.inputs
    row = Row(Program().step("input", len(trained.used_inputs)), trained)
    return Plan(
        description=described(trained),
        notes=list(notes),
        input_names=[schema.names[j] for j in trained.used_inputs],
        levels=[schema.levels[j] for j in trained.used_inputs],
        output_names=trained.outputs.names,
        x=row.x,
        prediction=prediction(row),
        distance=distance(row),
        level=level,
        bounds=() if level is None else interval(row, level),
    )


def described(trained: Trained) -> str:
    count = len(trained.predictor.members)
    what = str(trained.spec) if count == 1 else f"a mix of {count} fits (leading: {trained.spec})"
    return f"{what}, trained on {trained.n_rows} rows"
