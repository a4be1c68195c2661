"""Checks a model that a file holds: each field's type, and then that the shapes and values fit.

The core checks a member's shapes as it reads them, and `Member.faults` the rest of what it needs.
"""

from __future__ import annotations

from types import UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools, Deferred, Floats, Indices
from mlpselect._fitted.calibration import Calibration
from mlpselect._fitted.domain import FACTORS, Domain
from mlpselect._fitted.equation import Equation
from mlpselect._fitted.trained import Trained
from mlpselect._models import kind_of
from mlpselect._models.predictor import Blend, Member, Mixture
from mlpselect._settings import DECLARED, Options
from mlpselect._spec import Spec
from mlpselect._storage.container import DamageError, require
from mlpselect._storage.converter import Fields, Layout
from mlpselect._storage.model_records import MAX_MEMBERS
from mlpselect._table.maps import MSC, InputMap, OutputMap, are_steps_of
from mlpselect._table.missing import InputLaw
from mlpselect._table.scaling import Transform
from mlpselect._table.schema import MAX_LEVELS, Schema
from mlpselect._transfer.predictor import FIGURES, MOST_TRANSFERS, Transferred

_DEEPEST_BLEND = 2  # a blend of blends, as when one part is a network for each output
_ROUNDING = 1e-6  # of shares that add up to 1
_MAY_NOT_BE_FINITE = {
    (OutputMap, "limits"),
    (Calibration, "signed"),
    *((Equation, name) for name in ("coefficients", "errors", "deviations")),
}
_ARRAYS = {Floats: "f", Indices: "i", Bools: "b"}


def check_fields(place: str, layout: Layout, fields: Fields) -> None:
    """Raises unless a record's fields have their declared types, and its arrays are finite."""
    if issubclass(layout.of, Spec):  # it checks its own arguments
        return
    for name, value in fields.items():
        own = f"{place}.{name}"
        require(_is_of(value, layout.types[name]), own, "of the type that the format gives it")
        if layout.of is Options and value is not None:
            DECLARED[name].metadata["check"](name, value)
        if isinstance(value, np.ndarray) and (layout.of, name) not in _MAY_NOT_BE_FINITE:
            require(np.isfinite(value).all(), own, "finite")


def _is_of(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in _ARRAYS:
        return isinstance(value, np.ndarray) and value.dtype.kind == _ARRAYS[hint]
    if origin in (Union, UnionType):
        return any(_is_of(value, each) for each in arguments)
    if origin is tuple:
        return type(value) is tuple and all(_is_of(each, arguments[0]) for each in value)
    if origin is Deferred:
        return isinstance(value, Deferred) and _is_of(value.get(), arguments[0])
    if hint in (int, float):
        return type(value) is hint or (type(value) is int and abs(value) < 2**64)
    return hint is Any or isinstance(value, origin or hint)


def check_model(trained: Any, transfers: int = 0) -> Trained:
    """`trained`, if it is a whole model."""
    if not isinstance(trained, Trained):
        raise DamageError("it holds no model")
    inputs, predictor, count = trained.inputs, trained.predictor, len(trained.outputs.names)
    _check_schema(inputs, "inputs", checks.MAX_COLUMNS, MAX_LEVELS)
    _check_schema(trained.outputs, "outputs", checks.MAX_REDUCED_OUTPUTS, 0)
    used = np.array(trained.used_inputs)
    require(len(used), "used_inputs", "one or more")
    _check_positions(used, np.arange(len(inputs.names)), "used_inputs", "the inputs")
    width, columns = len(inputs.owners), np.flatnonzero(np.isin(inputs.owners, used))
    require(1 <= trained.n_rows <= checks.MAX_ROWS, "n_rows", "a number of rows")
    _check_shapes(trained, "model", span=(2, width), runs=(None, width + 1))
    if isinstance(predictor, Transferred):
        require(transfers < MOST_TRANSFERS, "transfers", f"at most {MOST_TRANSFERS}")
        _check_transfer(trained, predictor, check_model(predictor.original, transfers + 1), columns)
    else:
        _check_mixture(predictor, count, columns)
        _check_candidate(trained.spec, trained.options, predictor)
    if predictor.input_law:
        _check_input_law(predictor.input_law, inputs, columns)
    for each in trained.known_equations:
        both = 2, len(each.terms)
        _check_shapes(
            each, "equation", coefficients=both, errors=both, deviations=(3,), freedoms=(3,)
        )
        require(len(each.aliases) == len(each.terms), "equation.aliases", "one for each term")
    _check_calibration(trained.calibration.get(), count)
    _check_domain(trained.domain.get(), columns, width, predictor.members[0])
    return trained


def _check_shapes(owner: object, place: str, **shapes: tuple[int | None, ...]) -> None:
    """Checks those of the owner's arrays that are there. A size of None may be any above 0."""
    for name, shape in shapes.items():
        if (array := getattr(owner, name)) is not None:
            sizes = zip(array.shape, shape, strict=False)
            fits = all(found > 0 if size is None else found == size for found, size in sizes)
            words = " x ".join("some" if size is None else str(size) for size in shape)
            require(array.ndim == len(shape) and fits, f"{place}.{name}", f"of shape {words}")


def _check_positive(owner: object, place: str, *names: str) -> None:
    for name in names:
        values = np.asarray(getattr(owner, name), float)
        require((np.isfinite(values) & (values > 0)).all(), f"{place}.{name}", "positive")


def _check_positions(found: Indices, allowed: Indices, place: str, among: str) -> None:
    fits = found.ndim == 1 and len(np.unique(found)) == len(found) and np.isin(found, allowed).all()
    require(fits, place, f"distinct positions among {among}")


def _check_shares(shares: Floats, place: str) -> None:
    fits = (shares >= 0).all() and (abs(shares.sum(axis=0) - 1) < _ROUNDING).all()
    require(fits, place, "shares with a total of 1")


def _check_covariance(owner: object, place: str, name: str, size: int) -> None:
    _check_shapes(owner, place, **{name: (size, size)})
    try:
        # The nudge lets through a matrix that is singular only by rounding.
        np.linalg.cholesky(getattr(owner, name) * (1 + 1e-13 * np.eye(size)))
    except np.linalg.LinAlgError:
        require(False, f"{place}.{name}", "positive definite")


def _check_schema(schema: Schema, place: str, most: int, most_levels: int) -> None:
    def are_distinct(texts: tuple[str, ...], most: int) -> bool:
        return 1 <= len(set(texts)) == len(texts) <= most

    require(are_distinct(schema.names, most), f"{place}.names", f"1 to {most:,} distinct names")
    fits = all(each is None or are_distinct(each, most_levels) for each in schema.levels)
    fits = fits and len(schema.levels) == len(schema.names)
    require(fits, f"{place}.levels", "null or distinct levels for each name")
    fits = set(schema.flagged) <= set(range(len(schema.names) * bool(most_levels)))
    require(fits, f"{place}.flagged", "positions of inputs")


def _check_candidate(spec: Spec, options: Options, predictor: Mixture) -> None:
    kind, leader = kind_of(spec, options), predictor.members[0]
    require(not kind.is_yardstick, "spec", "of a kind of model that a file holds")
    if not isinstance(predictor, Blend):
        fits = type(leader) is kind.member_type and spec.hidden == getattr(
            leader, "hidden", spec.hidden
        )
        require(fits, "members", "led by the model that spec names")


def _check_mixture(mixture: Mixture, outputs: int, columns: Indices, depth: int = 0) -> None:
    _check_output_map(mixture.outputs, outputs)
    d, law = len(mixture.outputs.free), mixture.law
    if isinstance(mixture, Blend):
        require(depth < _DEEPEST_BLEND, "a blend's part", "free of further parts")
        recipe, shape = mixture.recipe, (len(mixture.parts), d)
        _check_shapes(recipe, "recipe", centre=shape, spread=shape, scale=(d,))
        _check_shares(recipe.centre, "recipe.centre")
        _check_shares(recipe.spread, "recipe.spread")
        _check_positive(recipe, "recipe", "scale")
        require(recipe.freedom > 2, "recipe.freedom", "above 2")
        for part in mixture.parts:
            fits = not isinstance(part, Transferred) and len(part.outputs.free) == d
            require(fits, "a blend's part", "a fit of the same outputs")
            _check_mixture(part, outputs, columns, depth + 1)
    else:
        require(1 <= len(mixture.members) <= MAX_MEMBERS, "members", f"1 to {MAX_MEMBERS:,}")
        _check_shapes(mixture, "mixture", shares=(len(mixture.members),))
        _check_shares(mixture.shares, "mixture.shares")
        require(law.noise_freedom > 2, "law.noise_freedom", "above 2")
        require(law.freedom > 0 and law.reach > 0, "law.freedom and law.reach", "positive")
        _check_positive(law, "law", "inflation")
        for inputs in {member.inputs for member in mixture.members}:
            _check_input_map(inputs, columns)
        for member in mixture.members:
            _check_covariance(member, f"{member.kind}_member", "covariance", d)
            for name, expected in member.faults():
                require(False, f"{member.kind}_member.{name}", expected)
    if depth == 0:
        _ = mixture._core  # which checks the members' shapes


def _check_transform(transform: Transform | None, place: str, count: int, *kinds: str) -> None:
    if transform:
        kinds += ("yeo-johnson",)
        require(transform.kind in kinds, f"{place}.kind", " or ".join(map(repr, kinds)))
        _check_shapes(transform, place, power=(count,), unit=(count,))
        _check_positive(transform, place, "unit")
        require((np.abs(transform.power - 1) <= 1).all(), f"{place}.power", "from 0 to 2")


def _check_output_map(outputs: OutputMap, count: int) -> None:
    _check_transform(outputs.transform, "output_map.transform", count, "none", "log")
    _check_positions(outputs.free, np.arange(count), "output_map.free", "the outputs")
    _check_shapes(
        outputs,
        "output_map",
        matrix=(len(outputs.free), count),
        offset=(count,),
        limits=(2, count),
        totals=(None, count),
        projection=(count, len(outputs.free)),
        rest=(count,),
    )
    is_whole = (outputs.projection is None) == (outputs.rest is None)
    require(is_whole, "output_map.rest", "given with a projection")
    fits = len(outputs.free) <= checks.MAX_OUTPUTS and (outputs.scale > 0).all()
    require(fits, "output_map.matrix", "a scaling of every output")
    ends = outputs.limits
    require(ends is None or (ends[0] < ends[1]).all(), "output_map.limits", "lows below highs")
    if mean := outputs.mean:
        _check_shapes(mean, "output_map.mean", shift=(count,), gain=(count,), softness=(count,))
        is_limited = ends is not None and np.isfinite(ends).all(axis=0)
        fits = ((mean.softness == 0) | ((mean.softness > 0) & is_limited)).all()
        require(fits, "output_map.mean", "soft only between two limits")


def _check_steps(steps: tuple[str, ...], place: str, width: int, has_reference: bool) -> None:
    require(are_steps_of(steps, width), place, "steps along a spectrum, and no wider than it")
    needs_one = any(step.startswith(MSC) for step in steps)
    require(has_reference or not needs_one, place, "given a reference for MSC")


def _check_input_map(inputs: InputMap, columns: Indices) -> None:
    _check_positions(inputs.columns, columns, "input_map.columns", "used_inputs")
    count = len(inputs.columns)
    _check_steps(inputs.steps, "input_map.steps", count, inputs.reference is not None)
    width = count if inputs.directions is None else min(inputs.scale.size, count)
    _check_shapes(
        inputs,
        "input_map",
        centre=(count,),
        reference=(count,),
        directions=(count, width),
        scale=(width,),
    )
    _check_positive(inputs, "input_map", "scale")
    _check_transform(inputs.warp, "input_map.warp", count)


def _check_input_law(law: InputLaw, inputs: Schema, columns: Indices) -> None:
    fits = np.array_equal(law.columns, columns)
    fits = fits and np.array_equal(law.categories, inputs.categories[columns])
    require(fits, "input_law", "of the columns of used_inputs")
    each = dict.fromkeys(("centre", "scale", "lowest", "highest"), columns.shape)
    _check_shapes(law, "input_law", loadings=(len(columns), None), **each)
    are_short = (np.abs(law.loadings) < 1).all() and ((law.loadings**2).sum(axis=1) < 1).all()
    require(are_short, "input_law.loadings", "rows of a length below 1")
    require(law.loadings.shape[1] <= len(columns), "input_law.loadings", "no wider than long")
    _check_transform(law.warp, "input_law.warp", len(columns))


def _check_transfer(
    trained: Trained, predictor: Transferred, original: Trained, columns: Indices
) -> None:
    count, free = len(trained.outputs.names), original.predictor.outputs.free
    _check_output_map(predictor.outputs, count)
    fits = trained.outputs == original.outputs and np.array_equal(predictor.outputs.free, free)
    require(fits, "a transfer", "of the original's outputs")
    _check_shapes(predictor, "transferred", stretch=free.shape, figures=(count, len(FIGURES)))
    _check_positive(predictor, "transferred", "stretch")
    _check_covariance(predictor, "transferred", "added_noise", len(free))
    require((predictor.figures[:, 0] >= 1).all(), "transferred.figures", "of one sample or more")
    if not (mapping := predictor.standardisation):
        is_alike = (trained.inputs, trained.used_inputs) == (original.inputs, original.used_inputs)
        require(is_alike, "transferred.standardisation", "given, since the inputs differ")
        return
    old, new, factors = len(original.inputs.owners), len(trained.inputs.owners), len(mapping.back)
    _check_shapes(
        mapping,
        "standardisation",
        sources=(old, None),
        taps=mapping.sources.shape,
        into=(new, factors),
        back=(factors, old),
        offset=(old,),
    )
    require(np.isin(mapping.sources, columns).all(), "standardisation.sources", "among used_inputs")


def _check_calibration(calibration: Calibration, outputs: int) -> None:
    levels, each = calibration.levels, (outputs,)
    both = (levels.size, outputs)
    _check_shapes(
        calibration, "calibration", levels=(None,), marginal=both, signed=both, joint=levels.shape
    )
    require((np.diff([0, *levels, 1]) > 0).all(), "calibration.levels", "rising from 0 to 1")
    _check_positive(calibration, "calibration", "marginal", "joint")
    if (signed := calibration.signed) is not None:
        fits = (np.isfinite(signed).all(axis=0) | np.isnan(signed).all(axis=0)).all()
        require(fits, "calibration.signed", "finite or absent for each output")
    coverage = calibration.coverage
    _check_shapes(coverage, "coverage", calibrated=each, uncalibrated=each, widening=each)
    _check_positive(coverage, "coverage", "widening")
    if expected := calibration.expected:
        _check_shapes(expected, "expected_error", rmse=each, kurtosis=each, samples=each)
        _check_positive(expected, "expected_error", "samples")
        fits = (expected.rmse >= 0).all() and (expected.kurtosis > 1).all()
        require(fits, "expected_error", "the figures of some errors")


def _check_domain(domain: Domain, columns: Indices, width: int, leader: Member) -> None:
    _check_positions(domain.columns, columns, "domain.columns", "used_inputs")
    _check_positions(domain.constant_columns, columns, "domain.constant_columns", "used_inputs")
    count, terms, components = len(domain.columns), len(domain.terms), domain.deviations.size
    _check_steps(domain.steps, "domain.steps", count, has_reference=False)
    _check_shapes(
        domain,
        "domain",
        centre=(count,),
        scale=(count,),
        basis=(count, components),
        deviations=(components,),
        landmarks=(None, components),
        terms=(terms, FACTORS),
        relations=(terms, min(domain.relations.shape[-1], 3 * terms)),
        constants=domain.constant_columns.shape,
        tolerances=domain.constant_columns.shape,
        limits=(4,),
        holes=(None, 3),
    )
    _check_positive(domain, "domain", "scale", "q_unit", "deviations", "tolerances", "limits")
    require(np.isin(domain.terms, range(count + 1)).all(), "domain.terms", "of its columns")
    if (holes := domain.holes) is not None:
        fits = np.isin(holes[:, 0], range(count)).all() and (holes[:, 2] > 0).all()
        require(fits, "domain.holes", "in its columns, and of some width")
    if leverage := domain.leverage:
        require(leverage.member is leader, "leverage.member", "the leading member")
        _check_shapes(leverage, "leverage", probes=(leader.n_parameters, None))
        _check_positive(leverage, "leverage", "limit")
    if extent := domain.extent:
        _check_shapes(extent, "extent", span=(2, width), rows=(None, width))
        fits = ((extent.span[0] <= extent.rows) & (extent.rows <= extent.span[1])).all()
        require(fits, "extent.rows", "within the span")
