"""The automatic search, and the model that averages sizes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms
import tables
from made_up import curved, straight
from mlpselect._models.network import Conjugate
from mlpselect._runner.driver import run
from mlpselect._selection.contest import Contest
from mlpselect._selection.ladder import Growth, compare_candidates
from mlpselect._selection.search import Search
from mlpselect._selection.select import read_arguments
from verdict import four_unit_teacher

pytestmark = pytest.mark.usefixtures("quiet")


def sizes(selection):
    return [candidate.network.hidden for candidate in selection.candidates]


def wavy(n, seed):
    """No small network is exact here, so several sizes are of use."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.standard_normal(n)


def mixtures(n, seed):
    """Spectra of three absorbers on 60 channels, and the first one's share."""
    rng = np.random.default_rng(seed)
    pure = np.exp(-(((np.linspace(0, 1, 60) - np.c_[[0.3, 0.45, 0.7]]) / 0.15) ** 2))
    shares = rng.uniform(size=(n, 3))
    return shares @ pure + rng.normal(0, 0.002, (n, 60)), shares[:, 0] + rng.normal(0, 0.01, n)


def limit_work(monkeypatch, **limits):
    """Small tables stand in for large ones under limits that are as much smaller."""
    monkeypatch.setattr(Conjugate, "policy", replace(Conjugate.policy, **limits))


def teacher(rows, inputs, units, outputs):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, inputs))
    hidden = np.tanh(X @ rng.normal(0, 2 / np.sqrt(inputs), (inputs, units)))
    return X, hidden @ rng.standard_normal((units, outputs)) + rng.normal(0, 0.05, (rows, outputs))


def searched(X, Y, candidates=None, **options):
    table, specs, settings, _ = read_arguments(X, Y, candidates, None, None, None, None, options)
    contest, growth = Contest(table, settings, specs), Growth()
    plan = compare_candidates(contest, specs, growth) if specs else Search(contest, growth).plan()
    run(plan, settings)
    return [entry.spec for entry in contest.ranked], growth


def faint_absorbers(rows, outputs):
    """Spectra of twelve absorbers, of which the outputs follow the faintest."""
    rng = np.random.default_rng(0)
    pure = np.cos(np.outer(np.arange(12), np.linspace(0, np.pi, 60))) * np.c_[0.6 ** np.arange(12)]
    shares = rng.standard_normal((rows, 12))
    X = shares @ pure + rng.normal(0, 1e-5, (rows, 60))
    return X, shares[:, -outputs:] + rng.normal(0, 0.05, (rows, outputs))


def test_the_search_looks_past_the_true_size_in_width_and_depth_and_says_why_it_stopped():
    selection = ms.select(*curved(150))
    assert selection.recommended.network.hidden == (2,)
    assert {(), (1,), (3,), (4,), (2, 2)} <= set(sizes(selection))
    assert (10,) not in sizes(selection)
    assert "U had stopped improving" in selection.stopped
    assert "still improving" not in selection.stopped
    assert "at_edge" not in selection.recommended.flags


def test_a_search_that_its_work_limit_cuts_short_says_so(monkeypatch):
    limit_work(monkeypatch, allowance=2e5, ceiling=2e5)
    selection = ms.select(*wavy(300, 0))
    assert "would take too long" in selection.stopped
    assert "still improving" in selection.stopped
    assert "at_edge" in selection.recommended.flags


def test_no_allowance_stops_a_search_while_u_clearly_rises(monkeypatch):
    limit_work(monkeypatch, allowance=0)
    specs, growth = searched(*teacher(300, 6, 4, 2))
    assert [spec.hidden for spec in specs] == [(), (1,), (2,), (3,), (4,), (5,), (6,)]
    assert not growth.is_cut_short


def test_past_the_allowance_a_linear_truth_gets_a_fair_try_and_no_more(monkeypatch):
    limit_work(monkeypatch, allowance=0)
    specs, growth = searched(*straight(100, outputs=1))
    assert [spec.hidden for spec in specs] == [(), (1,), (2,), (3,)]
    assert not growth.is_cut_short


def test_a_search_without_a_fair_try_says_so(monkeypatch):
    limit_work(monkeypatch, allowance=0, ceiling=0)
    _, growth = searched(*curved(60))
    assert growth.is_cut_short
    assert "no fair try" in growth.stopped


def test_many_outputs_get_their_network():
    selection = ms.select(*teacher(700, 5, 3, 20), starts=8)
    assert selection.recommended.network.hidden == (3,)


def test_networks_that_lack_the_components_of_the_linear_model_support_no_claim():
    specs, growth = searched(*faint_absorbers(50, 4))
    assert specs[0].components >= 12
    assert growth.met_saturation


def test_named_networks_that_cannot_have_those_components_support_no_claim():
    specs, growth = searched(*faint_absorbers(50, 4), [4, 0], components="auto", starts=8)
    assert specs[0].components >= 12 > specs[1].components
    assert growth.met_saturation


def test_with_rows_enough_for_those_components_the_comparison_is_fair():
    specs, growth = searched(*faint_absorbers(120, 1), [0, 3], components="auto", starts=4)
    assert all(spec.components >= 12 for spec in specs)
    assert not growth.met_saturation


def test_named_candidates_are_not_added_to():
    selection = ms.select(*curved(60), [0, 1])
    assert (sizes(selection), selection.stopped) == ([(), (1,)], None)


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_a_linear_truth_nearly_always_gets_the_linear_model(prior):
    results = [ms.select(*straight(100, seed), prior=prior) for seed in range(6)]
    assert sum(each.recommended.network.hidden == () for each in results) >= 5


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_components_are_chosen_unasked_when_inputs_rival_rows(prior):
    selection = ms.select(*mixtures(40, 0), prior=prior)
    assert "components_chosen" in [notice.code for notice in selection.warnings]
    X, y = mixtures(500, 1)
    assert np.sqrt(np.mean((selection.model.predict(X) - y) ** 2)) < 0.015


def test_components_are_chosen_with_a_network_that_can_carry_every_output():
    meat = tables.tecator()
    selection = ms.select(meat.X_train, meat.Y_train)
    linear, chosen = selection.candidates[0], selection.recommended
    assert (chosen.fresh_rmse < linear.fresh_rmse).all()


def test_the_search_goes_on_without_inputs_of_pure_noise():
    X, y = wavy(90, 0)
    noise = np.random.default_rng(1).standard_normal((90, 8))
    frame = pd.DataFrame(np.c_[X, noise], columns=["a", "b", *(f"noise{i}" for i in range(8))])
    selection = ms.select(frame, y, prior="evidence")
    assert "inputs_dropped" in [notice.code for notice in selection.warnings]
    assert "Note: Networks scored clearly better without" in str(selection)
    assert {"a", "b"} <= set(selection.recommended.network.inputs) < set(frame)


def test_the_verdict_points_to_the_evidence_prior_only_where_it_gains():
    def gain(table, new_rows):
        plain, evidence = (
            ms.select(*table, range(8), prior=prior) for prior in ("conjugate", "evidence")
        )
        assert "prior='evidence'" not in evidence.verdict
        ours, theirs = (each.model.log_density(*new_rows).mean() for each in (evidence, plain))
        return "prior='evidence'" in plain.verdict, ours - theirs > 0.1

    assert gain(wavy(60, 0), wavy(1000, 1)) == (True, True)
    assert gain(curved(200, outputs=1), curved(1000, 1, outputs=1)) == (False, False)


def one_real_input(rows, inputs, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows + 1000, inputs))
    y = X[:, 0] + 0.1 * rng.standard_normal(len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def test_choosing_among_many_idle_inputs_does_not_flatter_the_score():
    X, y, X_new, y_new = one_real_input(60, 60, seed=1)
    selection = ms.select(X, y, prior="evidence")
    assert selection.recommended.u < selection.model.log_density(X_new, y_new).mean() + 0.2


def test_unsure_folds_do_not_narrow_the_intervals_of_a_sure_model():
    X, y, X_new, y_new = one_real_input(30, 60, seed=0)
    lower, upper = ms.select(X, y, prior="evidence").model.interval(X_new)
    assert np.mean((lower < y_new) & (y_new < upper)) > 0.8


def test_a_search_with_no_room_for_a_network_says_that_rows_are_too_few():
    X, Y = straight(5, outputs=1)
    assert ms.select(X[:, :2], Y).outcome == "too_few_rows"


def test_sizes_are_blended_only_where_that_scores_better_on_held_out_rows():
    X, _ = wavy(500, 100)
    blends = 0
    for seed in range(12):
        selection = ms.select(*wavy(40, seed), [6, 8, (6, 6)], prior="evidence")
        modes, alone = selection.model.modes, selection.recommended
        shares = [sum(m.weight for m in modes if m.hidden == size) for size in sizes(selection)]
        each = [candidate.model.predict(X) for candidate in selection.candidates]
        assert sum(shares) == pytest.approx(1)
        shift = selection.model.predict(X) - np.dot(shares, each)  # which removes a held-out bias
        assert np.ptp(shift) < 1e-6 and abs(shift[0]) < 0.1
        assert ("mixes sizes" in selection.verdict) == (selection.model is not alone.model)
        if selection.model is not alone.model:
            assert selection.held_out["log_density"].mean() > alone.u
            blends += 1
    assert 0 < blends < 12


@pytest.mark.parametrize("prior", ["conjugate", "evidence"])
def test_the_search_does_not_depend_on_the_threads(prior):
    options = {"prior": prior, "starts": 2, "folds": 3, "repeats": 1}
    alone, many = (ms.select(*curved(), threads=count, **options) for count in (1, 8))
    assert alone.to_frame().equals(many.to_frame())


def test_folds_stop_two_sizes_past_the_best_unless_the_warm_scores_point_further():
    selection = ms.select(*curved(300), range(8))
    fresh = [each.fresh_u is not None for each in selection.candidates]
    assert selection.recommended.network.hidden == (2,)
    assert fresh[:5] == [True] * 5 and not fresh[7]
    assert all(each.warm_u is not None and each.model for each in selection.candidates)


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_from_the_folds_modes_is_as_good_as_a_search_of_its_own(seed):
    X, Y = tables.teacher(500, seed)
    grown = ms.select(X, Y, range(6), seed=seed).candidates[5].model
    assert grown.objective <= ms.fit(X, Y, 5, seed=seed).objective + 0.01


def test_without_confirm_each_network_has_the_search_of_fit():
    X, Y = curved(80)
    for each in ms.select(X, Y, range(4), confirm=False).candidates:
        assert each.model.objective == ms.fit(X, Y, each.network).objective


def test_a_fold_that_missed_its_mode_does_not_make_a_larger_size_look_needed():
    """With two starts for each new unit, some fold misses it on most of these tables."""
    chosen = [
        ms.select(*four_unit_teacher(400, seed), range(1, 6), starts=2, subsample=2).recommended
        for seed in range(12)
    ]
    assert sum(each.network.hidden == (4,) for each in chosen) >= 11
