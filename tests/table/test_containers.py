"""Whatever holds the numbers, the results are those of plain float64 arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "folds": 3, "threads": 1}
INPUTS, OUTPUTS = ["speed", "load", "angle"], ["wear", "heat"]

# Whole numbers from 0 to 255, which every type below holds exactly, and whose squares overflow.
_rng = np.random.default_rng(0)
X = _rng.integers(0, 256, (50, 3)).astype(float)
Y = np.round(128 + 90 * np.tanh((X[:, :2] - X[:, 2:]) / 80) + _rng.normal(0, 5, (50, 2)))


def read_only(values, names):
    values = values.copy()
    values.flags.writeable = False
    return values


def backwards_index(values, names):
    return pd.DataFrame(values, columns=names, index=range(len(values), 0, -1))


ARRAYS = {
    "float32": lambda values, _: values.astype(np.float32),
    "int64": lambda values, _: values.astype(np.int64),
    "uint8": lambda values, _: values.astype(np.uint8),
    "big-endian": lambda values, _: values.astype(">f8"),
    "object": lambda values, _: values.astype(object),
    "read-only": read_only,
    "Fortran": lambda values, _: np.asfortranarray(values),
    "strided": lambda values, _: values.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda values, _: values[::-1, ::-1].copy()[::-1, ::-1],
    "lists": lambda values, _: values.tolist(),
}
FRAMES = {
    "pandas": lambda values, names: pd.DataFrame(values, columns=names),
    "pandas nullable": lambda values, names: pd.DataFrame(values, columns=names).convert_dtypes(),
    "pandas with an index": backwards_index,
    "Polars": lambda values, names: pl.DataFrame(values, schema=names),
    "Polars uint8": lambda values, names: pl.DataFrame(values, schema=names).cast(pl.UInt8),
    "Arrow": lambda values, names: pa.table(list(values.T), names=names),
    "Arrow batch": lambda values, names: pa.record_batch(list(values.T), names=names),
    "Polars decimal": lambda v, names: pl.DataFrame(v, schema=names).cast(pl.Decimal(10, 2)),
}


@pytest.fixture(scope="module")
def plain():
    return ms.select(X, Y, [0, 2], test=(X[:9], Y[:9]), **QUICK)


@pytest.mark.parametrize("kind", ARRAYS | FRAMES)
def test_select_fit_and_predict_give_the_same_numbers(kind, plain):
    hold = (ARRAYS | FRAMES)[kind]
    x, y = hold(X, INPUTS), hold(Y, OUTPUTS)
    selection = ms.select(x, y, [0, 2], test=(x[:9], y[:9]), **QUICK)
    for ours, theirs in zip(selection.candidates, plain.candidates, strict=True):
        assert (ours.u, ours.fresh_u, ours.msep) == (theirs.u, theirs.fresh_u, theirs.msep)
    model, expected = (ms.fit(*table, 2, **QUICK) for table in [(x, y), (X, Y)])
    np.testing.assert_array_equal(model.predict(x), expected.predict(X))
    np.testing.assert_array_equal(model.log_density(x, y), expected.log_density(X, Y))
    np.testing.assert_array_equal(selection.model.interval(x), plain.model.interval(X))
    np.testing.assert_array_equal(np.hstack([x, y]).astype(float), np.hstack([X, Y]))


@pytest.mark.parametrize("kind", FRAMES)
def test_names_are_kept_and_matched_in_any_order(kind):
    x, y = FRAMES[kind](X, INPUTS), FRAMES[kind](Y, OUTPUTS)
    selection = ms.select(x, y, [0], **QUICK)
    model = selection.model
    assert (list(model.input_names), list(model.output_names)) == (INPUTS, OUTPUTS)
    assert {"rmse_wear", "rmse_heat"} <= set(selection.to_frame())
    for other in FRAMES.values():
        shuffled = other(X[:, ::-1], INPUTS[::-1])
        np.testing.assert_array_equal(model.predict(shuffled), model.predict(X))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "Polars"])
def test_series_serve_as_the_output_the_groups_and_the_weights(library):
    groups, weights = [f"batch {row // 5}" for row in range(len(X))], 1 + X[:, 0] % 3
    frame = library.DataFrame({"wear": Y[:, 0], "batch": groups, "trust": weights})
    ours = ms.select(X, frame["wear"], [0], groups=frame["batch"], weights=frame["trust"])
    theirs = ms.select(X, Y[:, 0], [0], groups=groups, weights=weights)
    assert ours.recommended.u == theirs.recommended.u
    assert ours.output_names == ("wear",)
    assert ours.model.predict(X).shape == (len(X),)


@pytest.mark.parametrize("kind", ["pandas nullable", "Polars uint8"])
def test_a_null_is_refused_with_its_place(kind):
    values = X.copy()
    values[6, 1] = np.nan
    frame = pl.DataFrame(values, schema=INPUTS, nan_to_null=True).cast(pl.UInt8)
    with pytest.raises(ms.InputError, match=r"'load'.*row 7"):
        ms.fit(frame if "Polars" in kind else FRAMES[kind](values, INPUTS), Y, 0)


def test_arrow_keeps_categories_and_their_nulls_and_drops_a_pandas_index():
    frame = pd.DataFrame({"speed": X[:, 0], "die": pd.Categorical([1, 2, 3, 4, None] * 10)})
    frame = frame.sample(frac=1, random_state=0)
    table = pa.Table.from_pandas(frame)
    assert table.num_columns == 3
    ours, theirs = (ms.fit(each, Y, 0, drop_missing=True) for each in (table, frame))
    assert (ours.n_rows, ours.input_names) == (40, ("speed", "die"))
    np.testing.assert_array_equal(ours.predict(table.drop_null()), theirs.predict(frame.dropna()))


def test_a_lazy_frame_is_collected_and_a_repeated_name_refused(plain):
    lazy = pl.DataFrame(X, schema=INPUTS).lazy()
    np.testing.assert_array_equal(plain.model.predict(lazy), plain.model.predict(X))
    with pytest.raises(ms.InputError, match="more than one column"):
        ms.fit(pa.table(list(X.T), names=["a", "b", "a"]), Y, 0)
