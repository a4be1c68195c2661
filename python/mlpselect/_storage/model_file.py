"""Writes and reads the model file. docs/deploying.md describes the format."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

import mlpselect
from mlpselect import _limits as limits
from mlpselect._arrays import Bools, Deferred, Floats, Indices, frozen
from mlpselect._engines import engine_for, engine_named, name_of_reader
from mlpselect._engines.base import Engine
from mlpselect._engines.networks import read_hidden
from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.calibration import Calibration, Coverage, ExpectedError
from mlpselect._fitted.disclosure import held_by_a_file
from mlpselect._fitted.domain import FACTORS, Domain, Extent, Leverage
from mlpselect._fitted.trained import Trained
from mlpselect._models.kind import BlendOf
from mlpselect._models.network import NetworkMember
from mlpselect._models.predictor import Blend, Law, Member, Mixture, Recipe
from mlpselect._registry import ENGINES
from mlpselect._settings import DECLARED, Options
from mlpselect._spec import FIELD_CHECKS, Network, Spec
from mlpselect._storage.container import Entry, pack, unpack
from mlpselect._table.maps import MSC, InputMap, MeanMap, OutputMap, are_steps_of
from mlpselect._table.missing import InputLaw
from mlpselect._table.scaling import Transform
from mlpselect._table.schema import MAX_LEVELS, Schema
from mlpselect._transfer.predictor import FIGURES, MOST_TRANSFERS, Standardisation, Transferred

Record = dict[str, Any]


def save(trained: Trained, path: str | os.PathLike[str]) -> None:
    write_atomically(path, as_bytes(trained))


def as_bytes(trained: Trained) -> bytes:
    transfers: list[Record] = []
    held = held_by_a_file(trained)
    while isinstance(trained.predictor, Transferred):
        transfers.insert(0, _transfer(trained, trained.predictor))
        trained = trained.predictor.original
    spec, predictor = trained.spec, trained.predictor
    maps = list(dict.fromkeys(member.inputs for member in predictor.members))
    header = {
        "written_by": mlpselect.__version__,
        "training_rows": held,
        "predicts": "mean" if predictor.outputs.mean else "median",
        "span": trained.span,
        "runs": trained.runs,
        "has_inferred_limits": trained.has_inferred_limits,
        "candidate": {"engine": spec._engine, "arguments": spec._arguments()},
        "options": _options(trained.options),
        "n_rows": trained.n_rows,
        "log_likelihood": trained.log_likelihood,
        "fingerprint": trained.fingerprint,
        "inputs": _schema(trained.inputs),
        "used_inputs": trained.used_inputs,
        "outputs": _schema(trained.outputs),
        "output_map": _output_map(predictor.outputs),
        "input_maps": [_input_map(each) for each in maps],
        **_mixture(predictor, maps),
        "calibration": _calibration(trained.calibration.get()),
        "domain": _domain(trained.domain.get()),
    }
    if predictor.input_law:
        header["input_law"] = _input_law(predictor.input_law)
    return pack(header | ({"transfers": transfers} if transfers else {}))


def _mixture(mixture: Mixture, maps: list[InputMap]) -> Record:
    if isinstance(mixture, Blend):
        return _blend(mixture, maps)
    return {
        "law": _law(mixture.law),
        "members": [
            member.record() | {"inputs": maps.index(member.inputs), "weight": float(share)}
            for member, share in zip(mixture.members, mixture.shares, strict=True)
        ],
    }


def _blend(blend: Blend, maps: list[InputMap]) -> Record:
    recipe = blend.recipe
    return {
        "parts": [
            {"engine": name_of_reader(part.members[0])} | _mixture(part, maps)
            for part in blend.parts
        ],
        "recipe": {
            "centre": recipe.centre,
            "spread": recipe.spread,
            "scale": recipe.scale,
            "freedom": recipe.freedom,
        },
    }


def _transfer(trained: Trained, predictor: Transferred) -> Record:
    mapping, domain = predictor.standardisation, trained.domain.get()
    return {
        "inputs": _schema(trained.inputs),
        "used_inputs": trained.used_inputs,
        "standardisation": mapping
        and {
            "sources": mapping.sources.astype(float),
            "taps": mapping.taps,
            "into": mapping.into,
            "back": mapping.back,
            "offset": mapping.offset,
        },
        "output_map": _output_map(predictor.outputs),
        "span": trained.span,
        "stretch": predictor.stretch,
        "added_noise": predictor.added_noise,
        "figures": predictor.figures,
        "calibration": _calibration(trained.calibration.get()),
        "domain": None if domain is predictor.original.domain.get() else _domain(domain),
    }


def _options(options: Options) -> Record:
    """Lists of rows mean nothing without the table."""
    folds = options.folds if isinstance(options.folds, int | str) else None
    return dict(options) | {"folds": folds, "leave_out": None, "executor": None}


def _schema(schema: Schema) -> Record:
    return {
        "names": schema.names,
        "levels": schema.levels,
        "named": schema.named,
        "flat": schema.flat,
    } | ({"numbered": True} if schema.numbered else {})


def _output_map(outputs: OutputMap) -> Record:
    mean = outputs.mean
    return {
        "transform": _transform(outputs.transform),
        "free": outputs.free,
        "matrix": outputs.matrix,
        "offset": outputs.offset,
        "totals": outputs.totals,
        "mean": mean and {"shift": mean.shift, "gain": mean.gain, "softness": mean.softness},
    } | ({} if outputs.limits is None else {"limits": outputs.limits.tolist()})


def _law(law: Law) -> Record:
    return {
        "noise_freedom": law.noise_freedom,
        "freedom": float(law.freedom),
        "inflation": law.inflation,
        "adds_uncertainty": law.adds_uncertainty,
        "reach": law.reach,
    }


def _input_map(inputs: InputMap) -> Record:
    return {
        "columns": inputs.columns,
        "steps": inputs.steps,
        "centre": inputs.centre,
        "directions": inputs.directions,
        "scale": inputs.scale,
        **({} if inputs.reference is None else {"reference": inputs.reference}),
    } | ({"warp": _transform(inputs.warp)} if inputs.warp else {})


def _input_law(law: InputLaw) -> Record:
    return {
        "centre": law.centre,
        "scale": law.scale,
        "lowest": law.lowest,
        "highest": law.highest,
        "loadings": law.loadings,
    } | ({"warp": _transform(law.warp)} if law.warp else {})


def _transform(transform: Transform) -> Record:
    return {"kind": transform.kind, "power": transform.power, "unit": transform.unit}


def _calibration(calibration: Calibration) -> Record:
    coverage, expected = calibration.coverage, calibration.expected
    return {
        "levels": calibration.levels,
        "marginal": calibration.marginal,
        "joint": calibration.joint,
        "unpredicted": calibration.unpredicted,
        "signed": [
            None if np.isnan(each).any() else np.ascontiguousarray(each)
            for each in (() if calibration.signed is None else calibration.signed.T)
        ]
        or None,
        "coverage": {
            "calibrated": coverage.calibrated,
            "uncalibrated": coverage.uncalibrated,
            "widening": coverage.widening,
        },
        "expected": expected
        and {"rmse": expected.rmse, "kurtosis": expected.kurtosis, "samples": expected.samples},
    }


def _domain(domain: Domain) -> Record:
    leverage = domain.leverage
    return {
        "columns": domain.columns,
        "steps": domain.steps,
        "centre": domain.centre,
        "scale": domain.scale,
        "q_unit": domain.q_unit,
        "basis": domain.basis,
        "deviations": domain.deviations,
        "landmarks": domain.landmarks,
        "terms": domain.terms,
        "relations": domain.relations,
        "constant_columns": domain.constant_columns,
        "constants": domain.constants,
        "tolerances": domain.tolerances,
        "limits": domain.limits,
        "extent": domain.extent and {"span": domain.extent.span, "rows": domain.extent.rows},
        "made_up": not domain.holds_rows,
        "leverage": leverage and {"probes": leverage.probes, "limit": leverage.limit},
    } | ({} if domain.holes is None else {"holes": domain.holes})


_MOST_ENTRIES = 10_000  # of any list whose length nothing else fixes
_ANY_SIZE = range(_MOST_ENTRIES + 1)
_SOME = _ANY_SIZE[1:]
_DEEPEST_BLEND = 2

Value = TypeVar("Value")


def load(path: str | os.PathLike[str]) -> Trained:
    try:
        with Path(path).expanduser().open("rb") as file:
            version, header = unpack(file)
        trained = _trained(version, header)
        if version > 1 and header.known(["transfers"]):
            trained = reduce(_transferred, header["transfers"].items(1, MOST_TRANSFERS), trained)
        return trained
    except OSError as error:
        raise InputError(f"{os.fspath(path)!r} cannot be read: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{os.fspath(path)!r}: {error}") from None


def _trained(version: int, header: Entry) -> Trained:
    inputs = _schema_reader(header["inputs"], limits.MAX_COLUMNS, MAX_LEVELS)
    outputs = _schema_reader(header["outputs"], limits.MAX_OUTPUTS, 0)
    used = header["used_inputs"].positions(len(inputs.names), least=1)
    available = np.isin(inputs.owners, used)
    columns = partial(_columns, available)
    output_map = _output_map_reader(header["output_map"], len(outputs.names))
    maps = [
        _input_map_reader(each, columns) for each in header["input_maps"].items(1, _MOST_ENTRIES)
    ]
    spec = _network(header["network"]) if version == 1 else _candidate(header["candidate"])
    options = _options_reader(header["options"])

    def mixture(entry: Entry, engine: Engine, depth: int = 0) -> Mixture:
        if engine.spec_type is BlendOf or (version > 1 and entry.known(["parts"])):
            entry.require(depth < _DEEPEST_BLEND, "free of further parts")
            parts = [
                mixture(each, engine_named(_engine_name(each["engine"])), depth + 1)
                for each in entry["parts"].items(1, limits.MAX_CANDIDATES)
            ]
            return Blend.by(_recipe(entry["recipe"], len(parts), len(output_map.free)), parts)
        entry.require(engine.member_type is not None, "of a kind of model that a file holds")
        return _mixture_reader(entry, engine, maps, output_map)

    predictor = mixture(header, engine_for(spec, options))
    if isinstance(spec, BlendOf):
        list(header["parts"].items(len(spec.parts), len(spec.parts)))
    elif not isinstance(predictor, Blend) and isinstance(
        leader := predictor.members[0], NetworkMember
    ):
        header["members"].require(spec.hidden == leader.hidden, "led by the network that is named")
    if header.known(["input_law"]):
        predictor = replace(
            predictor, input_law=_input_law_reader(header["input_law"], inputs, available)
        )
    return Trained(
        spec=spec,
        options=options,
        inputs=inputs,
        used_inputs=tuple(used.tolist()),
        outputs=outputs,
        predictor=predictor,
        n_rows=header["n_rows"].whole(1, limits.MAX_ROWS),
        log_likelihood=header["log_likelihood"].number(),
        fingerprint=header["fingerprint"].text(),
        span=_array_if_any(header, "span", 2, len(available)),
        runs=_array_if_any(header, "runs", range(1, limits.MAX_ROWS + 1), len(available) + 1),
        has_inferred_limits=_has(header, "has_inferred_limits")
        and header["has_inferred_limits"].flag(),
        calibration=Deferred.ready(_calibration_reader(header["calibration"], len(outputs.names))),
        domain=Deferred.ready(
            _domain_reader(header["domain"], columns, predictor.members[0], len(available))
        ),
    )


def _has(entry: Entry, key: str) -> bool:
    return entry.known([key]).get(key) is not None


def _array_if_any(entry: Entry, key: str, *shape: int | range) -> Floats | None:
    return entry[key].array(*shape) if _has(entry, key) else None


def _columns(available: Bools, entry: Entry) -> Indices:
    found = entry.positions(len(available))
    entry.require(available[found].all(), "among used_inputs")
    return found


def _transferred(original: Trained, entry: Entry) -> Trained:
    inputs = _schema_reader(entry["inputs"], limits.MAX_COLUMNS, MAX_LEVELS)
    used = tuple(entry["used_inputs"].positions(len(inputs.names), least=1).tolist())
    available, count = np.isin(inputs.owners, used), len(original.outputs.names)
    mapping, domain = entry["standardisation"], entry["domain"]
    is_alike = (inputs, used) == (original.inputs, original.used_inputs)
    for each in (mapping, domain):
        each.require(is_alike or not each.is_null, "given, since the inputs differ")
    outputs, free = _output_map_reader(entry["output_map"], count), original.predictor.outputs.free
    entry["output_map"].require(np.array_equal(outputs.free, free), "of the same free outputs")
    figures = entry["figures"].array(count, len(FIGURES))
    entry["figures"].require((figures[:, 0] >= 1).all(), "of one sample or more")
    predictor = Transferred.around(
        original,
        None if mapping.is_null else _standardisation(mapping, available, original),
        outputs,
        entry["stretch"].array(len(free), positive=True),
        entry["added_noise"].covariance(len(free)),
        figures,
    )
    return replace(
        original,
        inputs=inputs,
        used_inputs=used,
        predictor=predictor,
        span=_array_if_any(entry, "span", 2, len(available)),
        runs=None,
        calibration=Deferred.ready(_calibration_reader(entry["calibration"], count)),
        domain=original.domain
        if domain.is_null
        else Deferred.ready(
            _domain_reader(domain, partial(_columns, available), None, len(available))
        ),
    )


def _standardisation(entry: Entry, available: Bools, original: Trained) -> Standardisation:
    width = len(original.inputs.owners)
    sources, into = entry["sources"].array(width, _SOME), entry["into"]
    entry["sources"].require(np.isin(sources, np.flatnonzero(available)).all(), "among used_inputs")
    factors = into.array(len(available), _ANY_SIZE)
    return Standardisation(
        sources.astype(np.intp),
        entry["taps"].array(*sources.shape),
        factors,
        entry["back"].array(factors.shape[1], width),
        entry["offset"].array(width),
    )


def _mixture_reader(
    entry: Entry, engine: Engine, maps: list[InputMap], outputs: OutputMap
) -> Mixture:
    entries = list(entry["members"].items(1, _MOST_ENTRIES))
    members = tuple(
        engine.read_member(each, maps[each["inputs"].whole(0, len(maps) - 1)], len(outputs.free))
        for each in entries
    )
    shares = np.array([each["weight"].number() for each in entries])
    for each, share in zip(entries, shares, strict=True):
        each["weight"].require(share >= 0, "0 or more")
    entry["members"].require(abs(shares.sum() - 1) < 1e-6, "weighted to a total of 1")
    return Mixture(outputs, _law_reader(entry["law"]), members, shares)


def _recipe(entry: Entry, parts: int, outputs: int) -> Recipe:
    def shares(name: str) -> Floats:
        values = entry[name].array(parts, outputs)
        fits = (values >= 0).all() and (abs(values.sum(axis=0) - 1) < 1e-6).all()
        entry[name].require(fits, "shares with a total of 1 for each output")
        return values

    scale, freedom = entry["scale"].array(outputs, positive=True), entry["freedom"].number(above=2)
    return Recipe(shares("centre"), shares("spread"), scale, freedom)


def _checked(entry: Entry, build: Callable[[], Value]) -> Value:
    """For values that have checks of their own."""
    try:
        return build()
    except (InputError, TypeError) as error:  # the second is of an argument left out
        entry.require(False, f"valid ({str(error)[:200].rstrip('.')})")
        raise


def _options_reader(entry: Entry) -> Options:
    """An option that the file lacks takes its default, and one unknown here is passed over."""
    given = {name: value for name, value in entry.known(DECLARED).items() if value is not None}
    check = {name: DECLARED[name].metadata["check"] for name in given}
    return _checked(entry, lambda: Options(**{n: check[n](n, v) for n, v in given.items()}))


def _network(entry: Entry) -> Network:
    hidden, fields = read_hidden(entry["hidden"]), entry.known(FIELD_CHECKS)
    return _checked(entry, lambda: Network(hidden, **fields))


def _engine_name(name: Entry) -> str:
    if name.text() not in ENGINES:
        raise InputError(
            f"the model was fitted by an engine that this mlpselect lacks, {name.text()[:40]!r}. "
            "Upgrade mlpselect."
        )
    return name.text()


def _candidate(entry: Entry) -> Spec:
    name, arguments = entry["engine"], entry["arguments"]
    made_of = Network if name.is_null else engine_named(_engine_name(name)).spec_type
    return _checked(arguments, lambda: made_of(**arguments.known(made_of._parameters())))


def _schema_reader(entry: Entry, most: int, most_levels: int) -> Schema:
    def distinct(texts: Entry, most: int) -> tuple[str, ...]:
        found = tuple(each.text() for each in texts.items(1, most))
        texts.require(len(set(found)) == len(found), "free of repeats")
        return found

    names = distinct(entry["names"], most)
    levels = tuple(
        None if each.is_null else distinct(each, most_levels)
        for each in entry["levels"].items(len(names), len(names))
    )
    numbered = bool(entry.known(["numbered"])) and entry["numbered"].flag()
    return Schema(names, levels, entry["named"].flag(), entry["flat"].flag(), numbered)


def _transform_reader(entry: Entry, count: int, *kinds: str) -> Transform:
    power, unit = entry["power"].array(count), entry["unit"].array(count, positive=True)
    entry["power"].require((np.abs(power - 1) <= 1).all(), "from 0 to 2")
    return Transform(entry["kind"].text(*kinds, "yeo-johnson"), power, unit)


def _output_map_reader(entry: Entry, count: int) -> OutputMap:
    transform = _transform_reader(entry["transform"], count, "none", "log")
    free = entry["free"].positions(count, least=1)
    matrix = entry["matrix"].array(len(free), count)
    bounds = None
    if entry.known(["limits"]):
        ends = entry["limits"].items(2, 2)
        bounds = np.array([[each.number() for each in end.items(count, count)] for end in ends])
        entry["limits"].require((bounds[0] < bounds[1]).all(), "lows below highs")
    totals, mean = _array_if_any(entry, "totals", range(1, count + 1), count), None
    if _has(entry, "mean"):
        mean = MeanMap(
            *(entry["mean"][name].array(count) for name in ("shift", "gain", "softness"))
        )
        is_limited = np.isfinite(bounds).all(axis=0) if bounds is not None else False
        fits = ((mean.softness == 0) | ((mean.softness > 0) & is_limited)).all()
        entry["mean"].require(fits, "soft only between two limits")
    offset = entry["offset"].array(count)
    output_map = OutputMap(transform, free, matrix, offset, bounds, totals, mean)
    fits = (output_map.scale > 0).all() and matrix.any(axis=0).all()
    entry["matrix"].require(fits, "a scaling of every output")
    return output_map


def _law_reader(entry: Entry) -> Law:
    return Law(
        noise_freedom=entry["noise_freedom"].number(above=2),
        freedom=entry["freedom"].number(above=0),
        inflation=entry["inflation"].number(above=0, finite=True),
        adds_uncertainty=entry["adds_uncertainty"].flag(),
        reach=entry["reach"].number(above=0),
    )


def _steps(entry: Entry, channels: int, *, has_reference: bool = False) -> tuple[str, ...]:
    steps = tuple(each.text() for each in entry.items(0, _MOST_ENTRIES))
    entry.require(are_steps_of(steps, channels), "steps along a spectrum, and no wider than it")
    needs_one = any(step.startswith(MSC) for step in steps)
    entry.require(has_reference or not needs_one, "given a reference for MSC")
    return steps


def _input_map_reader(entry: Entry, read_columns: Callable[[Entry], Indices]) -> InputMap:
    columns, directions = read_columns(entry["columns"]), entry["directions"]
    count = len(columns)
    matrix = None if directions.is_null else directions.array(count, range(count + 1))
    reference = entry["reference"].array(count) if entry.known(["reference"]) else None
    return InputMap(
        columns=columns,
        steps=_steps(entry["steps"], count, has_reference=reference is not None),
        reference=reference,
        centre=entry["centre"].array(count),
        directions=matrix,
        warp=_transform_reader(entry["warp"], count) if entry.known(["warp"]) else None,
        scale=entry["scale"].array(count if matrix is None else matrix.shape[1], positive=True),
    )


def _input_law_reader(entry: Entry, schema: Schema, is_read: Bools) -> InputLaw:
    columns = np.flatnonzero(is_read)
    centre, scale, lowest, highest = (
        entry[name].array(len(columns)) for name in ("centre", "scale", "lowest", "highest")
    )
    loadings = entry["loadings"].array(len(columns), range(1, len(columns) + 1))
    fits = (np.abs(loadings) < 1).all() and ((loadings**2).sum(axis=1) < 1).all()
    entry["loadings"].require(fits, "rows of a length below 1")
    warp = _transform_reader(entry["warp"], len(columns)) if entry.known(["warp"]) else None
    categories = schema.categories[columns]
    return InputLaw(columns, categories, warp, centre, scale, lowest, highest, loadings)


def _calibration_reader(entry: Entry, outputs: int) -> Calibration:
    levels, coverage = entry["levels"].array(_SOME, positive=True), entry["coverage"]
    entry["levels"].require((np.diff([*levels, 1]) > 0).all(), "rising, and below 1")
    unpredicted = entry["unpredicted"].items(0, outputs) if _has(entry, "unpredicted") else ()
    signed = [
        np.full(len(levels), np.nan) if each.is_null else each.array(len(levels))
        for each in (entry["signed"].items(outputs, outputs) if _has(entry, "signed") else ())
    ]
    return Calibration(
        levels=levels,
        unpredicted=tuple(each.text() for each in unpredicted),
        signed=np.transpose(signed) if signed else None,
        marginal=entry["marginal"].array(len(levels), outputs, positive=True),
        joint=entry["joint"].array(len(levels), positive=True),
        coverage=Coverage(
            calibrated=frozen(coverage["calibrated"].array(outputs)),
            uncalibrated=frozen(coverage["uncalibrated"].array(outputs)),
            widening=frozen(coverage["widening"].array(outputs, positive=True)),
        ),
        expected=_expected(entry["expected"], outputs)
        if entry.known(["expected"]).get("expected")
        else None,
    )


def _expected(entry: Entry, outputs: int) -> ExpectedError:
    rmse, kurtosis = entry["rmse"].array(outputs), entry["kurtosis"].array(outputs)
    entry.require((rmse >= 0).all() and (kurtosis > 1).all(), "the figures of some errors")
    return ExpectedError(rmse, kurtosis, entry["samples"].array(outputs, positive=True))


def _domain_reader(
    entry: Entry, read_columns: Callable[[Entry], Indices], leader: Member | None, width: int
) -> Domain:
    columns, fixed = read_columns(entry["columns"]), read_columns(entry["constant_columns"])
    count = len(columns)
    basis = entry["basis"].array(count, range(count + 1))
    terms = [
        [factor.whole(0, count) for factor in term.items(FACTORS, FACTORS)]
        for term in entry["terms"].items(0, _MOST_ENTRIES)
    ]
    holes = entry["holes"].array(_SOME, 3) if entry.known(["holes"]) else None
    if holes is not None:
        fits = np.isin(holes[:, 0], range(count)).all() and (holes[:, 2] > 0).all()
        entry["holes"].require(fits, "in the domain's columns, and of some width")
    return Domain(
        holes=holes,
        holds_rows=not (entry.known(["made_up"]) and entry["made_up"].flag()),
        extent=_extent(entry["extent"], width) if entry.known(["extent"]).get("extent") else None,
        columns=columns,
        steps=_steps(entry["steps"], count),
        centre=entry["centre"].array(count),
        scale=entry["scale"].array(count, positive=True),
        q_unit=entry["q_unit"].number(above=0, finite=True),
        basis=basis,
        deviations=entry["deviations"].array(basis.shape[1], positive=True),
        landmarks=entry["landmarks"].array(_SOME, basis.shape[1]),
        terms=np.array(terms, dtype=np.intp).reshape(-1, FACTORS),
        relations=entry["relations"].array(len(terms), range(3 * len(terms) + 1)),
        constant_columns=fixed,
        constants=entry["constants"].array(len(fixed)),
        tolerances=entry["tolerances"].array(len(fixed), positive=True),
        limits=entry["limits"].array(4, positive=True),
        leverage=_leverage(entry["leverage"], leader),
    )


def _leverage(entry: Entry, leader: Member | None) -> Leverage | None:
    if not isinstance(leader, NetworkMember):
        return None
    probes = entry["probes"].array(leader.theta.size, _SOME)
    return Leverage(leader, probes, entry["limit"].number(above=0, finite=True))


def _extent(entry: Entry, width: int) -> Extent:
    span, rows = entry["span"].array(2, width), entry["rows"].array(_SOME, width)
    entry["rows"].require(((span[0] <= rows) & (rows <= span[1])).all(), "within the span")
    return Extent(span, rows)
