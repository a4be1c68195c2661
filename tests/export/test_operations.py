"""Both writers render any program, whichever kind of member gave it."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.gaussian_process.kernels import Matern

from mlpselect._export.c_source import c_source
from mlpselect._export.onnx_model import onnx_bytes
from mlpselect._export.plan import Plan
from mlpselect._models.program import Program, join, matern, monomials

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]


def bare_plan(inputs, steps):
    """Its outputs are just what the steps make of the raw inputs."""
    x = Program().step("input", inputs)
    y, names = steps(x), [f"x{j}" for j in range(inputs)]
    return Plan("bare", [], names, [None] * inputs, ("a", "b"), x, y, x.length())


def in_c(plan, X, folder):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    (folder / "m.c").write_text(c_source(plan, "model"))
    subprocess.run(["cc", *STRICT, "-DMODEL_MAIN", "m.c", "-lm", "-o", "m"], cwd=folder, check=True)
    text = "".join(", ".join(map(repr, row)) + "\n" for row in X.tolist())
    result = subprocess.run(folder / "m", input=text, text=True, capture_output=True, check=True)
    return np.loadtxt(result.stdout.splitlines(), delimiter=",")[:, :-1]


def in_onnx(plan, X, folder):
    onnx.checker.check_model(onnx_bytes(plan), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx_bytes(plan), options).run(["Y"], {"X": X})[0]


@pytest.mark.parametrize("run", [in_c, in_onnx])
@pytest.mark.parametrize("inputs", [1, 3])
def test_a_matern_sum_agrees_with_scikit_learns_kernel(inputs, run, tmp_path):
    rng = np.random.default_rng(1)
    rows, coefficients = rng.standard_normal((20, inputs)), rng.standard_normal((20, 2))
    lengths = rng.uniform(0.3, 3, (2, inputs))
    X = np.vstack([rows[:3], rng.standard_normal((5, inputs))])
    expected = [Matern(lengths[j], nu=2.5)(X, rows) @ coefficients[:, j] for j in range(2)]
    plan = bare_plan(
        inputs,
        lambda x: join([matern(x, rows, lengths[j]) @ coefficients[:, [j]] for j in range(2)]),
    )
    found = run(plan, np.vstack([X, np.full(inputs, 1e300)]), tmp_path)
    np.testing.assert_allclose(found[:-1], np.transpose(expected), rtol=1e-10)
    assert abs(found[-1]).max() < 1e-290


@pytest.mark.parametrize("run", [in_c, in_onnx])
def test_operations_chain_in_any_order(run, tmp_path):
    divisor = 1 + 1e-8  # which is 1 in single precision

    def steps(x):
        terms = monomials(x / divisor, np.array([[1, 0, 0], [1, 1, 1]]))
        return terms.affine(np.array([[1.0, 2.0], [0.0, -1.0]]), np.array([0.0, 0.5]))("tanh")

    X = np.linspace(-1, 1, 6)[:, None]
    z = X / divisor
    expected = np.tanh(np.hstack([z, 2 * z - z**3 + 0.5]))
    np.testing.assert_allclose(run(bare_plan(1, steps), X, tmp_path), expected, rtol=1e-12)


def test_a_note_heads_both_files_and_stays_text():
    plan = replace(bare_plan(2, lambda x: x("tanh")), notes=["It holds its rows. */ @"])
    assert c_source(plan, "model").splitlines()[1] == r" * It holds its rows. \052/ @"
    assert onnx.load_from_string(onnx_bytes(plan)).doc_string.endswith("\nIt holds its rows. */ @")
