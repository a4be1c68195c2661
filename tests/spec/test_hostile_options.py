"""Senseless options and sizes past a limit are refused, before any memory is spent on them."""

import itertools
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mlpselect as ms
from made_up import curved
from mlpselect._cli import main
from runs import output_of, start_python

pytestmark = pytest.mark.usefixtures("quiet")
X, Y = curved(30, outputs=1)
NEVER_RIGHT = [-1, np.nan, np.inf, 10**400, 1j, "", [None], [[]], object(), np.eye(2)]


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
@pytest.mark.parametrize(
    "name", [*sorted(set(ms.Options()) - {"prior", "missing"}), "groups", "weights", "test"]
)
def test_no_option_takes_a_senseless_value(name, prior):
    for value in NEVER_RIGHT:
        with pytest.raises(ms.InputError):
            ms.select(X, Y, [0], prior=prior, **{name: value})


def test_no_argument_of_a_model_takes_a_senseless_value():
    model = ms.fit(X, Y, 0)
    for method, value in itertools.product(
        [model.interval, model.region, model.sample], NEVER_RIGHT
    ):
        with pytest.raises(ms.InputError, match=r"^(level|draws) must .{1,160}$|\n"):
            method(X, value)
    for value in NEVER_RIGHT:
        with pytest.raises(ms.InputError):
            model.predict(value)


def ones(*shape):
    return np.broadcast_to(1.0, shape)


WIDE = np.random.default_rng(0).standard_normal((30, 2001))
PAST_A_LIMIT = {
    "rows": lambda: ms.select(ones(10**8, 2), ones(10**8)),
    "rows of a range": lambda: ms.select(range(10**12), Y),
    "columns": lambda: ms.select(ones(30, 10**6), Y),
    "values": lambda: ms.select(ones(10**6, 10**4), ones(10**6)),
    "outputs": lambda: ms.select(X, ones(30, 201)),
    "candidates": lambda: ms.select(X, Y, range(10**9)),
    "endless candidates": lambda: ms.select(X, Y, itertools.count()),
    "endless inputs": lambda: ms.select(X, Y, inputs=itertools.count()),
    "units": lambda: ms.fit(X, Y, 10**9),
    "layers": lambda: ms.fit(X, Y, itertools.repeat(2)),
    "weights": lambda: ms.fit(X, Y, (1000, 1000)),
    "starts": lambda: ms.fit(X, Y, 2, starts=10**9),
    "draws": lambda: ms.fit(X, Y, 0).sample(X, 10**9),
    "steps": lambda: ms.fit(X, Y, 0, preprocess=itertools.repeat("snv")),
    "units to estimate": lambda: ms.estimate_units(X, Y, 10**9),
    "inputs to eliminate": lambda: ms.eliminate_inputs(WIDE, Y, 0),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_sizes_past_a_limit_are_refused_in_little_memory(name):
    ms.fit(X, Y, 0)  # so that imports do not count
    tracemalloc.start()
    try:
        with pytest.raises(ms.InputError, match=r"limit|at most|from \d+ to"):
            PAST_A_LIMIT[name]()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


# CPU time, so that a busy machine cannot fail the test. The first run pays for the imports.
CAPPED = """
import os, resource, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves address space
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from click.testing import CliRunner
from mlpselect._cli import main

for hidden in sys.argv[2:]:
    start = time.process_time()
    words = ["select", sys.argv[1], "--targets=y", "--threads=1", "--hidden", hidden]
    print(CliRunner().invoke(main, words).exit_code, time.process_time() - start)
"""


@pytest.fixture
def table_file(tmp_path):
    np.savetxt(tmp_path / "t.csv", np.c_[X, Y], delimiter=",", header="a,b,c,y", comments="")
    return str(tmp_path / "t.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_refusal_takes_under_a_second_with_memory_capped(table_file):
    sizes = ["0", "0-1000000000", "1000000x1000000", "1000x1000"]
    lines = output_of(start_python("-c", CAPPED, table_file, *sizes)).splitlines()
    codes, seconds = np.loadtxt(lines).T
    assert codes.tolist() == [0, 2, 2, 2]
    assert seconds[1:].max() < 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_model_that_meets_a_full_disk_does_not_cost_the_table(table_file):
    words = ["select", table_file, "--targets=y", "--hidden=0", "--save=/dev/full"]
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 1
    assert "Use the linear model" in result.stdout
    assert "No space left" in result.stderr


@pytest.mark.parametrize("command", ["select", "assess", "eliminate"])
@pytest.mark.parametrize(
    "flags",
    [
        "--hidden=0-1000000000",
        "--hidden=1000000x1000000",
        "--hidden=1000x1000",
        "--hidden=3-1",
        "--hidden=" + "9" * 5000,
        "--hidden=1 --decay=nan",
        "--hidden=1 --folds=31",
        "--hidden=1 --components=4",
        "--hidden=1 --inputs=a,nothing",
        "--hidden=1 --prior=evidence --decay=1",
        "--hidden=1 --transform=log",
    ],
    ids=lambda flags: flags[:40],
)
def test_the_command_line_exits_with_2_and_one_message(command, flags, table_file):
    result = CliRunner().invoke(main, [command, table_file, "--targets=y", *flags.split()])
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")
    assert len(result.stderr) < 400
