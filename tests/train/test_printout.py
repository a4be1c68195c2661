"""What train prints for a clean designed experiment."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._report.page import page_html

FACTORIAL = [*product([-1, 1], repeat=4), *[[0] * 4] * 4]
COMPOSITE = [*product([-1, 1], repeat=3), *1.682 * np.eye(3), *-1.682 * np.eye(3), *[[0] * 3] * 6]


def runs(design, curvature):
    rng = np.random.default_rng(5)
    x = np.array(design, float)[rng.permutation(len(design))]
    y = 60 + 5 * x[:, 0] + 3 * x[:, 1] - 2 * x[:, -1] + 2 * x[:, 0] * x[:, 1]
    y += rng.normal(size=len(x)) - curvature * x[:, 0] ** 2
    return pd.DataFrame(10 * x + 50).add_prefix("x").assign(y=y.round(1))


@pytest.mark.parametrize(("design", "curvature"), [(FACTORIAL, 0), (COMPOSITE, 3)])
def test_a_clean_design_gets_a_short_answer_and_no_warning(design, curvature, tmp_path):
    runs(design, curvature).to_csv(tmp_path / "t.csv", index=False)
    words = ["train", str(tmp_path / "t.csv"), "--targets", "y"]
    brief, full = (CliRunner().invoke(main, words + more).output for more in ([], ["--details"]))
    assert len(brief.splitlines()) <= 15
    assert "expect errors" in brief and "95% intervals held" in brief and "--save" in brief
    assert "Warning" not in brief
    for part in ("gap to best", "Figures of the model"):
        assert part in full and part not in brief


def test_python_keeps_the_candidates_for_details_and_for_the_end_of_the_report():
    table = runs(COMPOSITE, 3)
    result = ms.train(table.drop(columns="y"), table["y"])
    assert len(str(result).splitlines()) <= 15 and "--" not in str(result)
    assert "gap to best" in result.details() and "gap to best" not in str(result)
    page = page_html(result)
    parts = ["expect errors", "What each input does", "Predicted against observed", "gap to best"]
    assert sorted(parts, key=page.index) == parts
