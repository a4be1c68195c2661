"""Reads written files as their recipient could: every number in them, and a model file's header."""

import base64
import json
import re
import zipfile

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

_NUMBER = re.compile(rb"-?\d+\.?\d*(?:[eE][-+]?\d+)?")


def header_of(path):
    """With its arrays filled in, and with the model's fields at the top, in every version."""
    _, _, text, data = path.read_bytes().split(b"\n", 3)
    numbers = np.frombuffer(data, "<f8")

    def filled(entry):
        if entry.get("record") == "deferred":
            return entry["value"]
        if not entry.keys() >= {"at", "shape", "order"}:
            return entry
        own = numbers[entry["at"] :][: int(np.prod(entry["shape"]))]
        own = own.astype(int) if entry.get("type") == "int" else own
        return own.reshape(entry["shape"], order=entry["order"])

    header = json.loads(text, object_hook=filled)
    return header.pop("model", {}) | header


def text_of(path):
    if path.suffix != ".xlsx":
        return path.read_bytes()
    with zipfile.ZipFile(path) as file:
        return b"".join(map(file.read, file.namelist()))


def numbers_in(path):
    """Their sizes, rising."""
    text = text_of(path)
    if path.suffix == ".onnx":
        parts = [numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    elif path.suffix == ".model":
        parts = [np.frombuffer(text.split(b"\n", 3)[3], "<f8")]
    elif path.suffix == ".html":
        data = json.loads(re.search(rb'id="model">(.*?)</script>', text)[1])
        tables = data.pop("program")["tables"]
        parts = [np.frombuffer(base64.b64decode(t), "<f8") for whole, _, t in tables if not whole]
        parts.append([float(each) for each in _NUMBER.findall(json.dumps(data).encode())])
    else:
        parts = [[float(each) for each in _NUMBER.findall(text)]]
    return np.sort(np.abs(np.concatenate([np.ravel(each) for each in parts])))


def scores_of(x, domain):
    u = (x[:, domain["columns"]] - domain["centre"]) / domain["scale"]
    return u @ domain["basis"] / domain["deviations"]


def count_found(rows, path):
    """Of the rows whose values are all in the file, to eight digits."""
    numbers, sizes = numbers_in(path), np.abs(rows)
    first, end = (np.searchsorted(numbers, sizes + side * 1e-8 * (1 + sizes)) for side in (-1, 1))
    return int((end > first).all(axis=1).sum())


def run(path, X):
    """Y, distance, and any bounds."""
    return onnxruntime.InferenceSession(path).run(None, {"X": np.ascontiguousarray(X, float)})
