"""Recognising a spectrum, and laying pretreatments along it."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import mlpselect as ms
from mlpselect._settings import Options
from mlpselect._table.maps import apply_steps
from mlpselect._table.reading import read_training_table
from mlpselect._table.spectrum import axis_findings, spectrum_for
from spectral import mixtures

pytestmark = pytest.mark.usefixtures("quiet")


def found(X, ranges=None):
    table = read_training_table(X, np.arange(len(X)), [ms.Network(0)], Options())
    spectrum = spectrum_for(table.x, table.inputs, range(X.shape[1]), ranges)
    return spectrum, spectrum and [each.code for each in axis_findings(spectrum, table.inputs)]


def named(positions, form="{:g}"):
    X = mixtures(channels=len(positions))[0]
    return X.set_axis([form.format(each) for each in positions], axis=1)


def test_msc_undoes_each_rows_regression_on_the_mean_spectrum():
    x = mixtures()[0].to_numpy()
    gain, offset = np.polyfit(x.mean(axis=0), x.T, 1)[:, :, None]
    ours = apply_steps(x, ["msc"])
    np.testing.assert_allclose(ours, (x - offset) / gain, rtol=1e-10)
    np.testing.assert_allclose(apply_steps(x[:3], ["msc"], x), ours[:3], rtol=1e-10)


def test_detrending_takes_out_a_fitted_polynomial():
    x, places = mixtures()[0].to_numpy(), np.arange(60)
    np.testing.assert_allclose(apply_steps(x, ["detrend:1"]), signal.detrend(x), atol=1e-12)
    curves = np.polynomial.polynomial.polyval(places, np.polyfit(places, x.T, 2)[::-1])
    np.testing.assert_allclose(apply_steps(x, ["detrend:2"]), x - curves, atol=1e-10)


@pytest.mark.parametrize("form", ["{:g}", "nm{:g}", "{:.1f} nm", "S2_{:g}", "{:g} cm-1"])
@pytest.mark.parametrize("step", [2, -4])
def test_a_spectrum_is_found_by_its_names_beside_other_inputs(form, step):
    X = named(1500 + step * np.arange(60), form)
    X.insert(0, "probe 2", np.linspace(20, 30, len(X)))
    X["line"] = ["north", "south"] * 25
    spectrum, codes = found(X)
    assert spectrum.columns.tolist() == list(range(1, 61)) and codes == []
    assert spectrum.positions[-1] == 1500 + 59 * step


def test_an_array_has_its_other_columns_told_by_their_values():
    rng, x = np.random.default_rng(0), mixtures()[0].to_numpy()
    X = np.column_stack([rng.uniform(20, 30, 50), x, rng.uniform(-9, -8, 50)])
    assert found(X)[0].columns.tolist() == list(range(1, 61))


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_ordinary_inputs_are_no_spectrum_unless_ranges_says_so(correlation):
    noise = np.random.default_rng(0).standard_normal((80, 60))
    X = pd.DataFrame(signal.lfilter([1], [1, -correlation], noise)).add_prefix("x")
    assert found(X)[0] is None and len(found(X, ["all"])[0]) == 60
    assert found(mixtures()[0], ["none"])[0] is None


@pytest.mark.parametrize(
    ("positions", "starts", "codes"),
    [
        (np.r_[1100:1160:2, 1162:1222:2], [0, 30], ["spectrum_gaps"]),
        (np.r_[1100:1160:2, 1160:1280:4], [0], ["irregular_axis"]),
        ((1e7 / np.linspace(9000, 4000, 60)).round(2), [0], ["irregular_axis"]),
        ((428 + 1.1 * np.arange(60)).round(), [0], []),
    ],
)
def test_gaps_and_uneven_spacing_are_told_from_rounding(positions, starts, codes):
    spectrum, own = found(named(positions))
    assert (spectrum.starts.tolist(), own) == (starts, codes)


def test_channels_out_of_order_are_sorted():
    X = named(np.arange(960, 1080, 2))
    spectrum, codes = found(X[sorted(X)])
    assert codes == ["irregular_axis"]
    assert [sorted(X)[k] for k in spectrum.columns] == list(X)


def test_the_spectrum_is_settled_on_reading_among_the_inputs_in_use():
    X = named(np.arange(960, 1080, 2)).assign(heat=np.arange(50))

    def read(inputs=None, **options):
        specs = [ms.Network(0, inputs=inputs)]
        return read_training_table(X, np.arange(50), specs, Options(**options))

    assert read().spectrum is None and len(read().found_spectrum) == 60
    assert len(read().subset(np.arange(3)).found_spectrum) == 60
    assert len(read(["960:1038"]).found_spectrum) == 40
    assert read(ranges=["960:978"]).found_spectrum.kept.sum() == 10
    assert read(["heat"]).found_spectrum is read(ranges=["none"]).found_spectrum is None


def pls_predictions(X, y, **options):
    return ms.fit(X[:40], y[:40], ms.PLS(3), **options).predict(X[40:])


def test_ranges_are_cut_after_the_derivative():
    X, Y = mixtures()
    slopes = pd.DataFrame(signal.savgol_filter(X, 9, 2, 1), columns=X.columns)
    kept = slopes.loc[:, "1180":"1244"].join(slopes.loc[:, "1420":"1484"])
    ours = pls_predictions(X, Y, preprocess="savgol:9:2:1", ranges="1180:1244,1420:1484")
    np.testing.assert_allclose(ours, pls_predictions(kept, Y), rtol=1e-8)


def test_no_derivative_crosses_a_gap_unless_the_spectrum_is_denied():
    X, Y = mixtures()
    pieces = X.iloc[:, :25], X.iloc[:, 30:35], X.iloc[:, 40:]
    X = pd.concat(pieces, axis=1)
    apart = np.hstack([signal.savgol_filter(p, min(9, p.shape[1]), 2, 1) for p in pieces])
    for ranges, slopes in ("all", apart), (None, apart), ("none", signal.savgol_filter(X, 9, 2, 1)):
        ours = pls_predictions(X, Y, preprocess="savgol:9:2:1", ranges=ranges)
        np.testing.assert_allclose(ours, pls_predictions(slopes, Y), rtol=1e-8)


@pytest.mark.parametrize("steps", ["msc,savgol:7:2:1", "detrend,snv", "savgol:7:2:1,msc,detrend:1"])
def test_slopes_through_the_steps_are_finite_differences(steps):
    X, Y = mixtures()
    X = X.drop(columns=X.columns[20:24]).assign(heat=np.linspace(20, 30, 50))
    model = ms.fit(X, Y, 0, components=4, preprocess=steps, ranges="1124:1540")
    direction = 1e-6 * np.random.default_rng(0).standard_normal(X.shape[1])
    change = (model.predict(X[:3] + direction) - model.predict(X[:3] - direction)) / 2
    np.testing.assert_allclose(model.jacobian(X[:3]) @ direction, change, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": "heat"}, "'heat', which is not a channel"),
        ({"ranges": "all", "inputs": ["heat", "1100"]}, "ranges needs a spectrum"),
        ({"preprocess": "msc,msc"}, "'msc' once"),
    ],
)
def test_refusals(options, message):
    X, Y = mixtures()
    with pytest.raises(ms.InputError, match=message):
        ms.fit(X.assign(heat=np.arange(50)), Y, ms.PLS(1), **options)
