import ctypes
import json
import shutil
import subprocess
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner

import mlpselect as ms
from export.kinds import EVERY_STEP, KINDS, assert_bounds_agree, model, rows_for
from mlpselect._cli import main
from mlpselect._export.plan import plan_of
from mlpselect._models.program import ELEMENTWISE, in_order

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]
QUICK_KINDS = [pytest.param(k, marks=[pytest.mark.slow] * (k == "limits")) for k in KINDS]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def assert_agrees(fitted, X, predictions, distances):
    np.testing.assert_allclose(predictions, fitted.predict(X).reshape(len(X), -1), rtol=1e-9)
    np.testing.assert_allclose(distances, fitted.distance(X), rtol=1e-7)


def run_c(fitted, coded, folder, exact=True, **keywords):
    fitted.export(folder / "m.c", exact=exact, **keywords)
    subprocess.run(["cc", *STRICT, "-DMODEL_MAIN", "m.c", "-lm", "-o", "m"], cwd=folder, check=True)
    text = "".join(", ".join(map(repr, row)) + "\n" for row in coded.tolist())
    result = subprocess.run(folder / "m", input=text, text=True, capture_output=True, check=True)
    values, d = np.loadtxt(result.stdout.splitlines(), delimiter=","), len(fitted.output_names)
    bounds = [values[:, d + 1 :: 2], values[:, d + 2 :: 2]] if values[:, d + 1 :].size else []
    return values[:, :d], values[:, d], *bounds


def session_for(fitted, folder, exact=True, **keywords):
    fitted.export(folder / "m.onnx", exact=exact, **keywords)
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "m.onnx", options)


def run_onnx(fitted, coded, folder, **keywords):
    return session_for(fitted, folder, **keywords).run(None, {"X": coded})


RUNNERS = [pytest.param(run_c, marks=needs_compiler), run_onnx]


@pytest.mark.parametrize("run", RUNNERS)
@pytest.mark.parametrize("name", QUICK_KINDS)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_an_export_agrees_with_python(name, run, tmp_path, quiet):
    X, coded = rows_for(name)
    predictions, distances, *bounds = run(model(name), coded, tmp_path, intervals=True, level=0.9)
    assert_agrees(model(name), X, predictions, distances)
    assert_bounds_agree(name, X, bounds, 0.9)


def test_the_models_for_the_slower_runners_take_every_kind_of_step():
    plans = [plan_of(model(name)._trained, 0.9) for name in EVERY_STEP]
    taken = {step.kind for plan in plans for step in in_order(plan.results)}
    assert taken >= ELEMENTWISE | {"filter", "distances", "explained", "fold_min", "fold_max"}


@pytest.mark.parametrize("ending", ["c", "onnx", "html", "xlsx"])
def test_a_file_that_holds_training_rows_says_so(ending, tmp_path, monkeypatch):
    monkeypatch.setattr("mlpselect._export.workbook._ROWS", (1, 1))
    with pytest.warns(ms.TrainingRowsWarning, match="holds its training rows"):
        model("bands").export(path := tmp_path / f"m.{ending}", exact=True)
    if ending == "xlsx":
        with zipfile.ZipFile(path) as file:
            text = b"".join(map(file.read, file.namelist()))
    else:
        text = path.read_bytes()
    assert b"holds its training rows" in text


def test_intervals_are_only_there_when_asked_for(tmp_path):
    session = session_for(model("linear"), tmp_path)
    assert [output.name for output in session.get_outputs()] == ["Y", "distance"]
    model("linear").export(tmp_path / "m.c")
    assert "interval" not in (tmp_path / "m.c").read_text()


def test_intervals_of_too_many_numbers_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mlpselect._export.plan._MOST_NUMBERS", 20_000)
    with pytest.raises(ms.InputError, match=r"at most 20,000.*model\.compact\(\)"):
        model("process").export(tmp_path / "m.c", intervals=True, exact=True)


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
    session = session_for(fitted, tmp_path, intervals=True)
    names = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert tuple(names["input_names"]) == fitted.input_names
    assert names["levels"] == {"=1+1": ["*/ x", "=A1", "z\\"]}
    predictions, distances, *bounds = session.run(None, {"X": invalid_rows()})
    assert np.isnan([predictions, *bounds]).all()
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
        ("m.txt", {}, "ends in none of .c, .onnx"),
        ("m.c", {"level": 0.9}, "Add intervals=True"),
        ("m.c", {"intervals": True, "level": 95}, "level must lie"),
        ("m.c", {"intervals": "yes"}, "intervals must be"),
        ("m.c", {"exact": "yes"}, "exact must be"),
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


@pytest.mark.parametrize("name", QUICK_KINDS)
@pytest.mark.filterwarnings("ignore::mlpselect.TrainingRowsWarning")
def test_a_graph_has_nothing_that_onnxruntime_1_15_refuses_in_double_precision(name, tmp_path):
    model(name).export(tmp_path / "m.onnx", intervals=True, exact=True)
    nodes = onnx.load(tmp_path / "m.onnx").graph.node
    lacking = {"Cos", "Erf", "Mean", "ReduceL2", "ReduceProd", "Softplus"}
    assert not lacking & {node.op_type for node in nodes}
    # It fuses an activation into the product before it, and drops an Add of zeros between them.
    products = {node.output[0] for node in nodes if node.op_type in ("Gemm", "MatMul", "Add")}
    activations = [node for node in nodes if node.op_type in ("Tanh", "Sigmoid", "Relu")]
    assert not products & {node.input[0] for node in activations}
    # Its own fused operators were in single precision only, so today's must find nothing to fuse.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "m.onnx", options)
    assert [n.op_type for n in onnx.load(tmp_path / "fused.onnx").graph.node if n.domain] == []
