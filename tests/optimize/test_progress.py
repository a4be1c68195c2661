"""A first design, and what suggest says of the runs so far and of the next ones."""

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

X = pd.DataFrame({"x": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]})
Y = pd.DataFrame({"y": 100 * X.x, "cost": 10 * X.x})


def said(goals, code, **more):
    runs = ms.suggest(X, Y, goals, threads=1, **more)
    return " ".join(each for each in runs.attrs["warnings"] if each.code == code)


def test_a_first_design_is_whole_and_round_and_keeps_a_mixtures_total():
    space = {"oil": (10, 40), "water": (55, 90), "salt": (0.1, 0.5), "dose": (0.001, 10.0)}
    runs = ms.suggest(None, None, space=space, constraints="oil + water + salt == 100")
    assert len(runs) == 10
    np.testing.assert_allclose(runs.oil + runs.water + runs.salt, 100)
    assert runs.salt.equals(runs.salt.round(2))
    assert runs.salt.nunique() >= 8
    assert (runs.oil % 1 == 0).mean() >= 0.8  # at an end of the water's range, oil must give
    assert all(float(f"{dose:.2g}") == dose for dose in runs.dose)
    assert len(ms.suggest(runs[:3], None, space=space)) == 7


@pytest.mark.parametrize(
    ("goals", "words"),
    [
        ({"y": "max"}, "row 6, with y 50 (at x 0.5)"),
        ({"y": 22}, "row 3,"),
        ({"y": "max", "cost": (None, 3.5)}, "row 4, with y 30, cost 3 "),
        ({"y": (5, 35)}, "so far: 3. The safest is row 3,"),
        ({"y": "min", "cost": (7, None)}, "No run meets all limits so far. The nearest is row 6,"),
    ],
)
def test_the_best_run_keeps_to_the_limits(goals, words):
    assert words in said(goals, "best_run")


def test_the_expected_gain_on_a_line_is_its_rise_and_none_beyond_a_pending_run():
    def gain(**more):
        runs = ms.suggest(X, Y, {"y": "max"}, space={"x": (0, 0.55)}, threads=1, **more)
        return runs.attrs["expected_gain"]["y"]

    assert gain() == pytest.approx(5, abs=1.5)  # the process bends back a little beyond its rows
    assert gain(pending={"x": [0.55]}) < 0.5


def test_with_limits_alone_the_chance_of_meeting_them_is_given():
    assert "roughly 100%" in said({"y": (12, 38)}, "expected_gain")
    assert "roughly 0%" in said({"y": (40, None), "cost": (None, 1)}, "expected_gain")
