"""Awkward tables give a finite, sensible result or an InputError. Any other warning fails."""

import numpy as np
import pytest

import mlpselect as ms
from made_up import curved

pytestmark = pytest.mark.usefixtures("quiet")
X, Y = curved(40)
LONE = np.arange(40) == 3


@pytest.fixture(params=["conjugate", "evidence"])
def options(request):
    return {"prior": request.param, "starts": 2, "repeats": 1, "threads": 1}


def with_cell(table, value):
    changed = table.copy()
    changed[3, 0] = value
    return changed


# The last entry is the most that the median training error may be, in deviations of the output.
USABLE = {
    "huge inputs, tiny outputs": (X * 1e150, Y * 1e-150, 0.5),
    "tiny inputs, huge outputs": (X * 1e-150, Y * 1e150, 0.5),
    "mixed magnitudes": (X * [1e150, 1e-150, 1], Y * [1e-150, 1e150], 0.5),
    "large offset, tiny spread": (1e9 + 1e-3 * X, 1e9 + 1e-3 * Y, 0.5),
    "duplicated and collinear inputs": (np.c_[X, X[:, 0], X[:, 0] - X[:, 1]], Y, 0.5),
    "constant input": (np.c_[X, np.ones(40)], Y, 0.5),
    "input constant within a fold": (np.c_[X, LONE], Y, 0.5),
    "output constant within a fold": (X, np.c_[Y[:, 0], LONE], 0.5),
    "gross outlier in an output": (X, with_cell(Y, 1e4), 0.5),
    "gross outlier in an input": (with_cell(X, 1e12), Y, 1.0),
    "noise-free outputs": (X, X @ [[1, 2], [0, 1], [1, 1]], 1e-4),
    "outputs that sum to 100": (X, np.c_[Y, 100 - Y.sum(axis=1)], 0.5),
    "one output twice": (X, Y[:, [0, 0]], 0.5),
}


def assert_finite_answers(model, x, y):
    lower, upper = model.interval(x)
    answers = [lower, upper, model.log_density(x, y), model.std(x), model.sample(x, 3)]
    answers += [model.region(x).covariance, model.noise_covariance, model.layers[0][0]]
    assert all(np.isfinite(answer).all() for answer in answers)
    # Of two values, a 95% interval leaves out one with a chance of 1%, which still moves the mean.
    is_two_valued = [len(np.unique(column)) == 2 for column in np.atleast_2d(np.transpose(y))]
    assert ((lower <= model.predict(x)) & (model.predict(x) <= upper) | is_two_valued).all()


@pytest.mark.parametrize("name", USABLE)
def test_usable_tables_give_finite_and_sensible_results(name, options):
    x, y, most = USABLE[name]
    selection = ms.select(x, y, [0, 2], **options)
    chosen = selection.recommended
    assert np.isfinite([chosen.u, chosen.u_se, chosen.cv, *chosen.rmse]).all()
    assert "nan" not in repr(selection).split()
    assert_finite_answers(selection.model, x, y)
    assert (np.median(np.abs(selection.model.predict(x) - y), axis=0) < most * y.std(axis=0)).all()
    assert np.isfinite(selection.relevance().relevance).all()
    assert np.isfinite(selection.suspect_rows().distance).all()
    assert np.isfinite(ms.cross_validate(ms.fit(x, y, 1, **options), x, y, threads=1).u)


REFUSED = {
    r"'x1' of X exceeds 1e\+153 in row 4": (with_cell(X, 1e200), Y),
    r"'x1' of X is infinite in row 4": (with_cell(X, np.inf), Y),
    r"'y1' of Y has no value \(NaN\) in row 4": (X, with_cell(Y, np.nan)),
    r"'x1' of X holds 'n/a', which is not a number, in row 4": (
        with_cell(X.astype(object), "n/a"),
        Y,
    ),
    r"'x1' of X is infinite in row 4\.": (with_cell(X.astype(object), 10**400), Y),
    r"column 'x1' of X holds": (np.arange(40).astype("timedelta64[s]"), Y),
    r"input column 'x1' varies by only": (X * 1e-300, Y),
    r"output column 'y1' varies by only": (X, Y * 1e-300),
    r"'y1' holds 3e\+30 in row 4": (X, np.where(LONE[:, None], 3e30, Y)),
    r"output column 'y2' is constant": (X, Y * [1, 0]),
    r"every input is constant": (np.ones((40, 2)), Y),
    r"X has 40 rows but Y has 39": (X, Y[1:]),
    r"X is empty": (X[:0], Y[:0]),
    r"only 2 usable rows": (X[:2], Y[:2]),
    r"3 rows cannot tell 3 outputs apart": (Y[:3], X[:3]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_unusable_tables_are_refused_with_the_cause_and_the_place(message, options):
    model = ms.fit(X, Y, 0, **options)
    for call in (ms.select, ms.assess, ms.fit, ms.eliminate_inputs):
        with pytest.raises(ms.InputError, match=message):
            call(*REFUSED[message], 0, **options)
    with pytest.raises(ms.InputError, match=message):
        ms.cross_validate(model, *REFUSED[message])


def test_rounding_among_equal_outputs_is_no_sign_of_an_outlier():
    y = np.where(np.arange(40) < 5, 1.0, np.where(np.arange(40) % 3, 0.3, 0.1 + 0.2))
    assert ms.fit(X, y, 0).predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("shape", [(3, 3), (12, 30)], ids=["three rows", "more inputs than rows"])
def test_too_few_rows_saturate_only_the_conjugate_prior(shape):
    x, y = np.random.default_rng(0).standard_normal(shape), Y[: shape[0], 0]
    with pytest.raises(ms.InputError, match=r"saturated.*components"):
        ms.select(x, y, [0, 1])
    assert_finite_answers(ms.select(x, y, [0, 1], prior="evidence", starts=2).model, x, y)
    with pytest.warns(ms.SelectionWarning, match="saturated"):
        model = ms.fit(x, y, 1, starts=2, repeats=1)
    assert_finite_answers(model, x, y)


def test_a_score_that_overflows_neither_wins_nor_hides(options):
    x = with_cell(X * 1e-150, 1e150)
    candidates = [ms.Network(0), ms.Network(0, inputs=[1, 2])]
    selection = ms.select(x, Y, candidates, **options | {"refit": "fresh"})
    assert selection.recommended is selection.best() is selection.candidates[1]
    assert selection.supported == (selection.recommended,)
    assert "not_finite" in selection.candidates[0].flags
    assert "not_finite" in [notice.code for notice in selection.warnings]


def test_weights_are_refused_when_one_row_has_them_all_but_not_for_being_tiny(options):
    with pytest.raises(ms.InputError, match="row 4 has so much of the weight"):
        ms.select(X, Y, [0], weights=np.where(LONE, 1e9, 1), **options)
    weights = np.where(np.arange(40) < 20, 1e150, 1e-300)
    model = ms.select(X, Y, [0], weights=weights, **options).model
    assert np.isfinite(model.log_density(X, Y)).all()


@pytest.mark.parametrize("network", [0, 2])
def test_far_away_rows_get_finite_and_no_narrower_error_bars(network, options):
    model = ms.fit(X, Y, network, **options)
    for far in (1e6, 1e150):
        assert_finite_answers(model, far * X, Y)
        assert np.median(model.std(far * X)) > np.median(model.std(X))
    assert not np.isnan(model.log_density(X, 1e152 * Y)).any()


@pytest.mark.parametrize("method", ["interval", "std", "covariance", "region"])
def test_error_bars_that_overflow_are_refused(method, options):
    model = ms.fit(1e-150 * X, Y, 0, **options)
    with pytest.raises(ms.InputError, match="row 2 of X lies so far"):
        getattr(model, method)([[0, 0, 0], [1e100, 0, 0]])


def test_a_missing_column_is_not_made_up_from_one_that_differs_in_case():
    model = ms.fit({"t": X[:, 0], "T": X[:, 1]}, Y, 0)
    with pytest.raises(ms.InputError, match="both match only the column 't'"):
        model.predict({"t": X[:, 0]})


def test_a_structured_array_is_read_by_its_names():
    model = ms.fit(np.rec.fromarrays(X.T, names="a,b,c"), Y, 0)
    assert model.input_names == ("a", "b", "c")
    np.testing.assert_array_equal(model.predict(X), ms.fit(X, Y, 0).predict(X))
