"""The examples of the first release's pages and docstrings still run."""

import os
import subprocess
import sysconfig
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

from release import interface
from release.answers import read_frozen
from release.examples import examples_in

RELEASE = read_frozen("examples.json")
TODAY = list(examples_in(Path(__file__).parents[2]).values())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
@pytest.mark.parametrize("name", RELEASE)
def test_the_examples_still_run(name, tmp_path, monkeypatch):
    blocks = RELEASE[name]
    if any(_within(blocks, page) for page in TODAY):
        pytest.skip("the tests of today's docs run the same blocks")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    if blocks[0][0] == "docstring":
        public = interface.public_objects()
        names |= {path.rpartition(".")[2]: each for path, each in public.items()} | {"np": np}
    for language, code in blocks:
        if language == "sh":
            shell = ["bash", "-euo", "pipefail", "-c", code]
            done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"
        else:
            exec(compile(code, name, "exec"), names)
    plt.close("all")


def _within(blocks, page):
    """Whether the page has all the blocks, in their order."""
    rest = iter(page)
    return all(block in rest for block in blocks)
