"""Asks a result everything that the first release could, and compares two sets of answers."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import mlpselect as ms
from mlpselect._spec import Spec

FROZEN = Path(__file__).with_name("frozen")
# What depends on the calibration of error bars.
_CALIBRATED = {"predict_frame", "score", "interval", "std", "covariance", "region", "coverage"}
_RANDOM = {"sample", "sample_weights", "sample_precision"}
_WRITERS = {"save", "export", "write_report", "fit"}
_OF_X = "predict predict_frame jacobian distance outside distance_parts interval std covariance"


def read_frozen(name):
    data = (FROZEN / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    return json.loads(data) if ".json" in name else data


class Questioner:
    """`answers` maps the path of each member, such as ".model.predict", to plain values.

    `X` and `Y` are new rows. `members` lists each class's members. `models` has each model met.
    """

    def __init__(self, result, X, Y, members):
        self._members, self._X, self._Y = members, X, Y
        self._paths, self.answers, self.models = {}, {}, {}
        self.answers[""] = self._plain(result, "")

    def _plain(self, value, path):
        kind = type(value).__name__
        if isinstance(value, ms.Candidate | ms.Model):
            if id(value) in self._paths:
                return f"the same as {self._paths[id(value)][0]}"
            self._paths[id(value)] = path, value
        if isinstance(value, ms.Model):
            self.models[path] = value
        if isinstance(value, ms.Options):
            return {"Options": self._plain(dict(value), path)}
        if kind in self._members:
            for name in sorted(set(self._members[kind]) - _WRITERS):
                self.answers[f"{path}.{name}"] = self._ask(value, name, f"{path}.{name}")
            return kind
        if isinstance(value, Spec):
            return "a candidate that only the package makes"
        if isinstance(value, pd.Series):
            value = value.to_frame()
        if isinstance(value, pd.DataFrame):
            return {"index": self._plain(list(value.index), path)} | {
                str(name): self._plain(list(column), path) for name, column in value.items()
            }
        if isinstance(value, np.ndarray):
            return {"shape": str(value.shape), "values": value.ravel()[:24].tolist()}
        if isinstance(value, Mapping):
            return {key: self._plain(each, f"{path}[{key}]") for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(each, f"{path}[{i}]") for i, each in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    def _ask(self, owner, name, path):
        value = getattr(owner, name)
        if callable(value):
            try:
                value = value(*self._arguments(owner, name))
            except ms.InputError:
                return "InputError"
        if name in _RANDOM:
            return {"shape": str(value.shape), "finite": bool(np.isfinite(value).all())}
        if name == "with_penalty":
            value = value.to_dict()
        return self._plain(value, path)

    def _arguments(self, owner, name):
        if name in ("log_density", "score"):
            return self._X, self._Y
        if name in (*_OF_X.split(), "region", "sample"):
            return (self._X,)
        if name == "compare":
            return owner.candidates[0], owner.recommended
        if name == "contains":
            return (owner.centre + 1e-9,)
        return ("bic",) if name == "with_penalty" else ()


def calibrated_paths(model_path):
    return [f"{model_path}.{name}" for name in sorted(_CALIBRATED)]


def differences(found, expected, rtol, path=""):
    """Where `found` falls short of `expected`. It may have more keys."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, each in expected.items():
            yield from differences(found.get(key, "missing"), each, rtol, f"{path}[{key}]")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for i, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, rtol, f"{path}[{i}]")
    elif isinstance(expected, float) and isinstance(found, float):
        if not np.isclose(found, expected, rtol=rtol, atol=rtol, equal_nan=True):
            yield f"{path}: {found!r}, not {expected!r}"
    elif found != expected:
        yield f"{path}: {found!r}, not {expected!r}"
