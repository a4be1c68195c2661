"""Tables on which a plain verdict would mislead, and their twins on which it would not."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import mlpselect as ms
from made_up import curved, straight

pytestmark = pytest.mark.usefixtures("quiet")


def codes(result):
    return {notice.code: notice for notice in result.warnings}


def drifting(seed, memory, n=200):
    """A linear truth in inputs that wander, with noise that remembers its past."""
    white = np.random.default_rng(seed).standard_normal((n, 4))
    X = lfilter([0.25], [1, -0.97], white[:, :3], axis=0)
    return X, X @ [1, 0.5, 0] + lfilter([0.2], [1, -memory], white[:, 3])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("run", [ms.select, ms.assess])
def test_errors_that_drift_are_pointed_out_unless_the_folds_are_blocks(run, seed):
    X, y = drifting(seed, memory=0.9)
    assert "shuffle=False" in codes(run(X, y, [0, 2], starts=8))["serial_errors"]
    assert "serial_errors" not in codes(run(X, y, [0], shuffle=False))
    assert "serial_errors" not in codes(run(X, y, [0], groups=np.arange(200) // 20))
    assert "serial_errors" not in codes(run(*drifting(seed, memory=0), [0]))


def test_a_sorted_table_is_not_taken_for_a_drifting_one():
    X, y = curved(200, outputs=1, noise=0.7)
    for order in np.argsort(y[:, 0]), np.argsort(-y[:, 0]), np.argsort(X[:, 0]):
        assert "serial_errors" not in codes(ms.select(X[order], y[order], [0, 2], starts=8))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"groups": np.arange(120) % 3}, "Only 3 groups"),
        ({"subsample": 4, "confirm": False}, "Only 4 rows"),
        ({"weights": np.r_[[1e6] * 5, [1] * 115]}, "count as 5.0"),
        ({"groups": np.arange(120) % 12}, None),
        ({"weights": np.linspace(1, 3, 120)}, None),
    ],
)
def test_standard_errors_from_few_units_are_called_unsure(settings, words):
    found = codes(ms.select(*straight(), [0], **settings))
    assert words in found["few_units"] if words else "few_units" not in found


def test_an_output_that_a_constant_predicts_as_well_is_named():
    X, Y = curved()
    Y[:, 1] = np.random.default_rng(1).standard_normal(len(Y))
    assert "predict 'y2' better" in codes(ms.select(X, Y, [0, 2], starts=8))["no_signal"]


def test_an_outlier_under_student_noise_hides_no_signal_and_gets_no_idle_advice():
    X, Y = straight(slope=3)
    Y[5] += 1e3
    found = codes(ms.select(X, Y, [0], noise="student"))
    assert "no_signal" not in found
    assert "row 6 " in found["few_rows_dominate"]
    assert "student" not in found["few_rows_dominate"]


def test_a_code_for_missing_is_pointed_out_in_inputs_and_outputs():
    X, Y = straight()
    X[:, 2] = np.exp(X[:, 2])  # a long tail is no code
    assert "extreme_value" not in codes(ms.select(X, Y, [0]))
    X[3, 1] = Y[10:22, 0] = -999
    warnings = ms.select(X, Y, [0], missing=[]).warnings
    of_error, of_input, of_output = (each for each in warnings if each.code == "extreme_value")
    assert "Without that row" in of_error
    assert "Input 'x2' holds -999 in row 4" in of_input
    assert "Output 'y1' holds -999" in of_output


def test_shares_that_sum_to_100_but_for_rounding_get_a_note():
    X, Y = straight()
    shares = np.c_[30 + 4 * Y, 40 - 4 * Y.sum(axis=1)]
    assert "'y3'" in codes(ms.select(X, shares.round(1), [0]))["nearly_dependent_outputs"]
    assert "nearly_dependent_outputs" not in codes(ms.select(X, shares, [0]))
    assert "nearly_dependent_outputs" not in codes(ms.select(X, Y, [0]))


def test_rounding_that_preprocessing_leaves_does_not_become_an_input():
    rng = np.random.default_rng(0)
    spectra = rng.uniform(1, 2, (40, 1)) + np.linspace(0, 1, 8)
    y = spectra[:, 0]
    for run in ms.fit, ms.estimate_units:
        with pytest.raises(ms.InputError, match="every row has the same inputs"):
            run(spectra, y, 1, preprocess="savgol:3:1:1")
    spectra[:, -1] += rng.standard_normal(40)
    # The slopes of the last two channels vary, and there is a bias.
    assert ms.fit(spectra, y, 0, preprocess="savgol:3:1:1").n_parameters == 3


@pytest.mark.parametrize(("factor", "doubted"), [(1 / 3, True), (1, False), (3, True)])
def test_a_known_noise_variance_is_checked_against_the_residuals(factor, doubted):
    X, y = curved(300, outputs=1)
    estimate = ms.estimate_units(X, y, 3, noise_variance=0.01 * factor, starts=8)
    assert ("noise_mismatch" in codes(estimate)) == doubted


def test_coverage_without_a_miss_still_has_an_error():
    assessment = ms.assess(*straight(40), [0], level=0.9999)
    assert assessment.coverage == pytest.approx(1)
    assert assessment.coverage_se == pytest.approx(1 / 40)


def test_labels_say_only_what_sets_candidates_apart():
    X, Y = straight()
    X = np.c_[X, X**2]
    lists = [range(6), range(5), range(1, 6), [0, 1]]
    networks = [ms.Network(0, inputs=each) for each in lists]
    selection = ms.select(X, Y, [*networks, ms.Network(1, activation="logistic")], starts=2)
    assert [each.label for each in selection.candidates] == [
        "linear, 6 inputs",
        "linear, inputs 0 1 2 3 4",
        "linear, inputs 1 2 3 4 5",
        "linear, inputs 0 1",
        "1 unit, logistic, all inputs",
    ]


def test_a_candidate_named_twice_is_not_its_own_rival():
    selection = ms.select(*curved(), [2, 2])
    assert (len(selection.candidates), selection.outcome) == (1, "no_rival")


def test_settings_that_cannot_take_effect_are_refused_at_once():
    X, Y = curved(40)
    with pytest.raises(ms.InputError, match="tolerance"):
        ms.fit(X, Y, 1, prior="evidence", tolerance=1e-3)
    with pytest.raises(ms.InputError, match="folds=500"):
        ms.fit(X, Y, 1, folds=500)
    with pytest.raises(ms.InputError, match="one group"):
        ms.fit(X, Y, 1, groups=np.zeros(40))


def test_cross_validate_takes_a_column_of_group_labels_as_fit_does():
    X, Y = curved(60)
    frame = pd.DataFrame(X, columns=list("abc"))
    labelled = frame.assign(batch=np.arange(60) // 3)
    model = ms.fit(frame, Y, 2)
    by_name = ms.cross_validate(model, labelled, Y, groups="batch")
    apart = ms.cross_validate(model, frame, Y, groups=labelled.batch.to_numpy())
    assert by_name.u == pytest.approx(apart.u, abs=0.01)
