import ctypes
import json
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from varied_models import CASES, model, new_rows

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def rows_for(name):
    """New rows, some of them far outside: as Python takes them, and as the exports do."""
    fitted, X = model(name), pd.DataFrame(new_rows(name)[0])
    X.columns = fitted._trained.inputs.names
    numeric = X.select_dtypes("number").columns
    noise = np.random.default_rng(0).standard_normal((6, len(numeric)))
    X.loc[6:, numeric] += noise * X[numeric].std().to_numpy() * np.c_[[0.1, 0.3, 1, 3, 10, 100]]
    X.loc[5, numeric] = 0.3  # a flat spectrum, or a changed constant
    coded = X[list(fitted.input_names)].copy()
    for column in coded.columns.difference(numeric):
        coded[column] = coded[column].map(sorted(set(X[column])).index)
    if name == "snv":  # its derivative is flat only to rounding, which SNV blows up
        X, coded = X.drop(5), coded.drop(5)
    return X, np.ascontiguousarray(coded.to_numpy(float))


def assert_agrees(fitted, X, predictions, distances):
    np.testing.assert_allclose(predictions, fitted.predict(X).reshape(len(X), -1), rtol=1e-9)
    np.testing.assert_allclose(distances, fitted.distance(X), rtol=1e-7)


def run_c(fitted, coded, folder):
    fitted.export(folder / "m.c")
    subprocess.run(["cc", *STRICT, "-DMODEL_MAIN", "m.c", "-lm", "-o", "m"], cwd=folder, check=True)
    text = "".join(", ".join(map(repr, row)) + "\n" for row in coded.tolist())
    result = subprocess.run(folder / "m", input=text, text=True, capture_output=True, check=True)
    values = np.loadtxt(result.stdout.splitlines(), delimiter=",")
    return values[:, :-1], values[:, -1]


def session_for(fitted, folder):
    fitted.export(folder / "m.onnx")
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "m.onnx", options)


def run_onnx(fitted, coded, folder):
    return session_for(fitted, folder).run(["Y", "distance"], {"X": coded})


RUNNERS = [pytest.param(run_c, marks=needs_compiler), run_onnx]


@pytest.mark.parametrize("run", RUNNERS)
@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_an_export_agrees_with_python(name, run, tmp_path):
    X, coded = rows_for(name)
    assert_agrees(model(name), X, *run(model(name), coded, tmp_path))


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
@pytest.mark.parametrize("run", RUNNERS)
@pytest.mark.parametrize("inputs", [1, 2])
def test_extreme_units_and_a_curved_relation(inputs, run, tmp_path):
    a = np.random.default_rng(0).uniform(-1, 1, 100)
    X = np.column_stack([a * 1e-140, 1e9 + a**2])[:, :inputs].copy()
    fitted = ms.fit(X, 1e120 * np.sin(3 * a), 2, starts=2, folds=3, threads=1)
    X[:, -1] = X[::-1, -1].copy()
    assert_agrees(fitted, X, *run(fitted, X, tmp_path))


def invalid_rows():
    rows = np.tile(rows_for("awkward")[1][0], (5, 1))
    rows[:3, 1], rows[3, 0], rows[4, 3] = (3, -1, 0.5), np.nan, np.inf
    return rows


def test_onnx_keeps_names_and_refuses_invalid_rows(tmp_path):
    fitted = model("awkward")
    session = session_for(fitted, tmp_path)
    names = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert tuple(names["input_names"]) == fitted.input_names
    assert names["levels"] == {"=1+1": ["*/ x", "=A1", "z\\"]}
    predictions, distances = session.run(None, {"X": invalid_rows()})
    assert np.isnan(predictions).all()
    assert np.isposinf(distances).all()


@needs_compiler
def test_c_keeps_names_refuses_invalid_rows_and_takes_a_prefix(tmp_path):
    fitted = model("awkward")
    fitted.save(tmp_path / "m.model")
    arguments = ["export", str(tmp_path / "m.model"), "--to", "c", "--prefix", "oven"]
    assert CliRunner().invoke(main, [*arguments, "--output", tmp_path / "a.h"]).exit_code == 0
    model("snv").export(tmp_path / "b.c")
    (tmp_path / "both.c").write_text('#include "a.h"\n#include "b.c"\n')
    command = ["cc", *STRICT, "-O2", "-shared", "-fPIC", "both.c", "-lm", "-o", "both.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "both.so"))
    for symbol, names in [("input", fitted.input_names), ("output", fitted.output_names)]:
        found = (ctypes.c_char_p * len(names)).in_dll(library, f"oven_{symbol}_names")
        assert tuple(name.decode() for name in found) == names
    library.oven_distance.restype = ctypes.c_double
    for row in invalid_rows():
        y = np.zeros(2)
        assert library.oven_predict(row.ctypes, y.ctypes) == -1
        assert np.isnan(y).all()
        assert library.oven_distance(row.ctypes) == np.inf


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("m.txt", {}, "neither .c nor .onnx"),
        ("m.c", {"to": "java"}, "one of 'onnx', 'c'"),
        ("m.c", {"prefix": "a;b"}, "prefix must be"),
        ("m.onnx", {"prefix": "a"}, "Leave it out"),
        ("nowhere/m.c", {}, "cannot write"),
    ],
)
def test_bad_arguments_write_nothing(name, keywords, message, tmp_path):
    with pytest.raises(ms.InputError, match=message):
        model("linear").export(tmp_path / name, **keywords)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_a_graph_has_nothing_that_onnxruntime_1_15_refuses_in_double_precision(name, tmp_path):
    model(name).export(tmp_path / "m.onnx")
    nodes = onnx.load(tmp_path / "m.onnx").graph.node
    lacking = {"Cos", "Erf", "Mean", "ReduceL2", "ReduceProd", "Softplus"}
    assert not lacking & {node.op_type for node in nodes}
    # It fuses an activation into the product before it, and drops an Add of zeros between them.
    products = {node.output[0] for node in nodes if node.op_type in ("Gemm", "MatMul", "Add")}
    activations = [node for node in nodes if node.op_type in ("Tanh", "Sigmoid", "Relu")]
    assert not products & {node.input[0] for node in activations}
