"""Writes a model file."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import mlpselect
from mlpselect._files.atomic import write_atomically
from mlpselect._files.container import pack
from mlpselect._model.trained import Trained


def save(trained: Trained, path: str | os.PathLike[str]) -> None:
    write_atomically(path, as_bytes(trained))


def as_bytes(trained: Trained) -> bytes:
    return pack(_header(trained))


def _header(trained: Trained) -> dict[str, Any]:
    maps = list(dict.fromkeys(member.inputs for member in trained.predictor.members))
    options = dict(trained.options._without_executor())
    if not isinstance(options["folds"], int | str):
        options["folds"] = None  # lists of rows mean nothing without the table
    domain = _fields(trained.domain.get())
    del domain["leverage"]["member"]  # the first of the members
    return {
        "written_by": mlpselect.__version__,
        "network": _fields(trained.spec),
        "options": options,
        "n_rows": trained.n_rows,
        "log_likelihood": trained.log_likelihood,
        "fingerprint": trained.fingerprint,
        "inputs": _fields(trained.inputs),
        "used_inputs": trained.used_inputs,
        "outputs": _fields(trained.outputs),
        "output_map": _fields(trained.predictor.outputs),
        "law": _fields(trained.predictor.law) | {"freedom": float(trained.predictor.law.freedom)},
        "input_maps": [_fields(each) for each in maps],
        "members": [
            member.record() | {"inputs": maps.index(member.inputs), "weight": float(share)}
            for member, share in zip(
                trained.predictor.members, trained.predictor.shares, strict=True
            )
        ],
        "calibration": _fields(trained.calibration.get()),
        "domain": domain,
    }


def _fields(record: Any) -> dict[str, Any]:
    """Unlike dataclasses.asdict, this copies no array."""
    values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return {
        name: _fields(value) if dataclasses.is_dataclass(value) else value
        for name, value in values.items()
    }
