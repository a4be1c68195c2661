"""Writes a model file. Each key is spelt out, so that no private name decides the format."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

import mlpselect
from mlpselect._engines import name_of_reader
from mlpselect._files.atomic import write_atomically
from mlpselect._files.container import pack
from mlpselect._model.calibration import Calibration
from mlpselect._model.disclosure import held_by_a_file
from mlpselect._model.domain.distance import Domain
from mlpselect._model.trained import Trained
from mlpselect._model.transfer.predictor import Transferred
from mlpselect._predictors.blend import Blend
from mlpselect._predictors.law import Law
from mlpselect._predictors.mixture import Mixture
from mlpselect._spec.options import Options
from mlpselect._table.input_law import InputLaw
from mlpselect._table.inputs import InputMap
from mlpselect._table.outputs import OutputMap
from mlpselect._table.schema import Schema
from mlpselect._table.transforms import Transform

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
