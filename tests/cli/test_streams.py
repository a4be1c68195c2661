"""Standard streams that are full or closed, in a real process."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "y"])
    table.assign(id=range(200)).to_csv("t.csv", index=False)
    ms.fit(table[["x"]], table["y"], 0).save("m")


def run(line, unbuffered="", **keywords):
    command = [sys.executable, "-m", "mlpselect", *line.split()]
    # A limit on the size of files would also cut Python's cached bytecode short.
    settings = {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=os.environ | settings, **keywords)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_predictions_that_are_cut_short_are_an_error(tmp_path, unbuffered):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    with (tmp_path / "out.csv").open("wb") as out:
        keywords = {"stdout": out, "stderr": subprocess.PIPE, "preexec_fn": fill_the_disk}
        result = run("predict m t.csv", unbuffered, **keywords)
    assert result.returncode == 1
    assert result.stderr.decode().splitlines()[-1].startswith("Error: ")


@pytest.mark.parametrize("closed", ["the reader", "the stream"])
def test_a_closed_standard_error_loses_nothing(tmp_path, closed):
    reader, writer = os.pipe()
    os.close(reader)
    how = {"stderr": writer} if closed == "the reader" else {"preexec_fn": lambda: os.close(2)}
    line = "select t.csv --targets y --hidden 0 --save saved --progress --threads 1"
    result = run(line, stdout=subprocess.PIPE, **how)
    os.close(writer)
    assert result.returncode == 0
    assert b"RMSE" in result.stdout
    assert ms.load("saved").input_names == ms.load("m").input_names
