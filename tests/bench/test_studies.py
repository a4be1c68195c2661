"""The published tables, and the commands that repeat them."""

import subprocess
import sys
from pathlib import Path

import pytest

from mlpselect._result.candidate import SIGNS
from mlpselect._validation.scores import rank_correlation
from studies import published

BENCH = Path(__file__).parents[2] / "bench"


def test_table_iv_follows_from_table_iii():
    scores = published.TABLE_III
    assert len(published.TABLE_IV) == 9
    for (a, b), printed in published.TABLE_IV.items():
        ours = rank_correlation(SIGNS[a] * scores[a], SIGNS[b] * scores[b])
        assert ours == pytest.approx(printed, abs=5e-5), (a, b)


def test_the_consistency_study_counts_and_plots(tmp_path):
    pytest.importorskip("matplotlib")
    plot = tmp_path / "plot.png"
    arguments = ["--tables", "2", "--rows", "300", "--threads", "1", "--plot", plot]
    printed = subprocess.check_output(
        [sys.executable, BENCH / "study_consistency.py", *arguments], encoding="utf-8"
    )
    assert printed.count("300 | 0 / **2** / 0") == 2
    assert plot.read_bytes().startswith(b"\x89PNG")
