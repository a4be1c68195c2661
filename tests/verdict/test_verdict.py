"""The recommendation, and the flags and warnings that qualify it."""

import itertools

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
import tables
from made_up import curved, straight
from verdict import four_unit_teacher

pytestmark = pytest.mark.usefixtures("quiet")


def codes(selection):
    return {notice.code: notice for notice in selection.warnings}


@pytest.mark.parametrize("seed", range(4))
def test_without_confirm_the_simplest_within_one_standard_error_wins(seed):
    selection = ms.select(*curved(60, seed, noise=0.5), range(5), confirm=False, starts=8)
    best = selection.best("u")
    expected = next(
        c
        for c in selection.candidates
        if best.u - c.u <= np.std(best.pointwise_u - c.pointwise_u, ddof=1) / np.sqrt(60)
    )
    assert selection.recommended is expected
    assert expected.fresh_u is None


def has_a_warm_rival(selection):
    best = selection.best("u")
    gap, error = selection.compare(best, selection.candidates[0])
    return gap > error


def test_fresh_folds_overrule_networks_that_won_on_noise_by_the_leak():
    wrong = {"warm": 0, "confirmed": 0}
    for seed in range(10):
        X, Y = straight(100, seed, slope=0)
        warm, confirmed = (ms.select(X, Y, range(4), confirm=each) for each in (False, True))
        if confirmed.recommended.label == "linear":
            assert ("overrules" in confirmed.verdict) == has_a_warm_rival(confirmed)
        wrong["warm"] += warm.recommended.label != "linear"
        wrong["confirmed"] += confirmed.recommended.label != "linear"
    assert wrong["confirmed"] <= 1 < wrong["warm"]


def test_linear_is_enough_only_with_rows_to_show_it():
    assert ms.select(*straight(300), range(3)).outcome == "linear_enough"
    few = ms.select(*curved(18, outputs=1, noise=0.7), range(3))
    assert few.outcome == "too_few_rows"
    assert "too few rows to tell" in few.verdict


def test_a_candidate_is_saturated_when_one_mix_of_outputs_could_be_interpolated():
    # 4 units have 26 weights, of which 22 serve one mix of the two outputs.
    X, Y = curved(24)
    assert "nearly_saturated" in ms.select(X, Y, [4], starts=2).candidates[0].flags
    selection = ms.select(X[:23], Y[:23], [0, 4])
    unscored = selection.candidates[1]
    assert (unscored.flags, unscored.u, unscored.model) == (("saturated",), None, None)
    assert "4 units" in codes(selection)["saturated"]


def test_copies_of_rows_do_not_lift_saturation():
    X, Y = curved(15)
    with pytest.raises(ms.InputError, match=r"every candidate is saturated.*components"):
        ms.select(np.tile(X, (5, 1)), np.tile(Y, (5, 1)), [4])


def test_a_winner_at_either_edge_is_flagged():
    assert "largest" in codes(ms.select(*curved(), [0, 1, 2]))["at_edge"]
    assert "smallest" in codes(ms.select(*curved(), [2, 3]))["at_edge"]
    assert "at_edge" not in codes(ms.select(*curved(), [1, 2, 3]))


def test_a_score_that_hangs_on_one_row_names_it():
    X, Y = straight()
    Y[16] += 30
    assert "row 17 " in codes(ms.select(X, Y, [0]))["few_rows_dominate"]


def test_outputs_with_three_values_are_flagged_as_optimistic():
    X, Y = curved(noise=0)
    chosen = ms.select(X, np.round(Y[:, 1]), [2], starts=8).recommended
    assert {"few_distinct_outputs", "optimistic"} <= set(chosen.flags)


def test_test_rows_far_below_the_score_are_flagged():
    X, Y = straight()
    assert "test rows" in codes(ms.select(X, Y, [0], test=(X, Y + 5)))["optimistic"]


def test_noise_free_outputs_give_a_finite_result_and_a_note():
    X, _ = straight()
    selection = ms.select(X, X @ [1, 2, 3], range(3))
    assert selection.recommended.network.hidden == ()
    assert np.isfinite([c.u for c in selection.candidates]).all()
    assert "noise_free" in codes(selection)


@pytest.mark.parametrize("third", [lambda Y: 100 - Y.sum(axis=1), lambda Y: Y[:, 0]])
def test_a_dependent_output_changes_no_score_and_keeps_its_relation(third):
    X, Y = curved()
    selection = ms.select(X, np.c_[Y, third(Y)], [2])
    assert selection.recommended.u == pytest.approx(ms.select(X, Y, [2]).recommended.u)
    predicted = selection.model.predict(X)
    np.testing.assert_allclose(predicted[:, 2], third(predicted[:, :2]))
    assert "'y3' is worked out from 'y1', 'y2'" in codes(selection)["dependent_outputs"]


def test_replicates_are_pointed_out_and_groups_give_the_verdict_without_them():
    X, Y = curved(60)
    rng, sample = np.random.default_rng(0), np.repeat(np.arange(60), 3)
    copies = [a[sample] + 0.005 * rng.standard_normal(a[sample].shape) for a in (X, Y)]
    assert ms.select(*copies, [0]).n_groups == 60
    plain, grouped = ms.select(X, Y, range(5)), ms.select(*copies, range(5), groups=sample)
    assert grouped.recommended.network == plain.recommended.network
    assert grouped.recommended.fresh_u == pytest.approx(plain.recommended.fresh_u, abs=0.1)
    assert "replicates" not in codes(grouped)


def test_a_column_of_x_that_names_the_groups_is_not_an_input():
    X, Y = curved(60)
    frame = pd.DataFrame(X, columns=list("abc")).assign(batch=np.arange(60) // 3)
    selection = ms.select(frame, Y, [0], groups="batch")
    assert selection.input_names == ("a", "b", "c")
    assert selection.recommended.u == ms.select(X, Y, [0], groups=frame.batch).recommended.u


def test_inputs_that_vary_together_are_named_with_the_groups_that_would_test_them():
    rng = np.random.default_rng(0)
    hulls = rng.integers(0, 6, (10, 3))
    rows = [(*hull, speed) for hull, speed in itertools.product(hulls, range(12))]
    frame = pd.DataFrame(rows, columns=["length", "beam", "draught", "speed"])
    notice = codes(ms.select(frame, rng.standard_normal(120), [0], confirm=False))["designed"]
    assert "only 10 joint values" in notice
    assert "groups=['length', 'beam', 'draught']." in notice


def test_a_full_grid_and_ordinary_tables_get_no_warning():
    grid = np.array(list(itertools.product(range(5), repeat=3)), dtype=float)
    assert not ms.select(grid, grid[:, :2] + straight(125, slope=0)[1], [0]).warnings
    assert not ms.select(*tables.teacher(200, 0), [0]).warnings


def test_all_warnings_arrive_as_one():
    X, Y = curved()
    with pytest.warns(ms.SelectionWarning) as caught:
        selection = ms.select(X, np.c_[Y, Y[:, 0].round(2)], [0, 1])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert len(selection.warnings) > 1
    assert all(notice in str(caught[0].message) for notice in selection.warnings)


def test_a_fit_gains_from_the_modes_of_its_folds():
    repaired = 0
    for seed in range(6):
        # A single start often ends in a poor mode.
        X, y = four_unit_teacher(300, seed)
        checked, plain = (
            ms.select(X, y, [4], starts=1, seed=seed, confirm=each).recommended
            for each in (True, False)
        )
        assert "poor_fit" not in checked.flags
        assert checked.model.objective <= plain.model.objective + 1e-3
        if checked.model.objective < plain.model.objective - 1:
            repaired += 1
            assert checked.model.objective == pytest.approx(ms.fit(X, y, 4).objective, abs=2)
            assert checked.u > plain.u
    assert repaired


def test_only_candidates_in_the_deciding_table_are_supported():
    selection = ms.select(*straight(80), range(6), starts=8)
    assert all(each.fresh_u is not None for each in selection.supported)
    best = selection.best("fresh_u")
    for each in selection.candidates:
        if each.fresh_u is not None:
            gap = selection.compare(best, each, fresh=True)
            assert (each.fresh_gap, each.fresh_gap_se) == pytest.approx(gap)


def test_a_fit_that_only_hits_an_outputs_few_values_is_not_chosen():
    def table(n, seed):
        X = np.random.default_rng([seed, 3]).standard_normal((n, 3))
        return X, np.digitize(X @ [[1, 0], [0.5, -0.7], [0, 1]], [-0.5, 0.5]).astype(float)

    for seed in range(6):
        selection = ms.select(*table(150, seed), range(4), test=table(500, 100))
        assert selection.recommended.test_log_density > -5  # such fits have about -100
