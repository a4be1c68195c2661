"""Tecator, rows 1-172, 13 components, fat and protein, best mode only, warm leave-one-out.

Two independent implementations agree on these values.
"""

import pytest

import mlpselect as ms
import tables

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.mark.parametrize(
    ("hidden", "decay", "q", "u", "cv", "aic", "bic", "objective", "tolerance"),
    [
        (0, 0, 28, -3.618317, 0.272487, 1172.840, 1260.970, -555.546, 1e-6),
        (1, 0.01, 18, -3.889040, 1.032539, 1307.055, 1363.710, -477.737, 2e-3),
        (2, 0.01, 34, -2.617563, 0.673537, 817.393, 924.408, -731.443, 2e-3),
    ],
)
def test_criteria_match_the_reference(hidden, decay, q, u, cv, aic, bic, objective, tolerance):
    X, Y, _, _ = tables.tecator()
    selection = ms.select(X, Y, [hidden], components=13, decay=decay, max_modes=1, confirm=False)
    (found,) = selection.candidates
    assert found.n_parameters == q
    assert (found.u, found.cv) == pytest.approx((u, cv), abs=tolerance)
    assert found.model.objective == pytest.approx(objective, abs=2e-3)
    # The likelihood is not at its own optimum, so it moves more than F does.
    assert (found.aic, found.bic) == pytest.approx((aic, bic), abs=0.02)


@pytest.mark.parametrize(("hidden", "best"), [(2, -731.443), (3, -892.338)])
def test_default_search_finds_the_best_mode_for_nine_seeds_of_ten(hidden, best):
    X, Y, _, _ = tables.tecator()
    found = [ms.fit(X, Y, hidden, components=13, seed=seed).objective for seed in range(10)]
    assert sum(objective < best + 0.01 for objective in found) >= 9


def test_two_units_beat_the_linear_model_but_are_flagged_for_protein():
    X, Y, _, _ = tables.tecator()
    chosen = ms.select(X, Y, [0, 2], components=13).recommended
    assert chosen.network.hidden == (2,)
    (flag,) = [flag for flag in chosen.flags if flag == "output_worse"]
    assert "'y2' clearly worse than linear" in flag.message
