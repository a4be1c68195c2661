"""A number that was typed for "not measured" is refused, and honest columns pass."""

import re

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
QUICK = {"starts": 2, "repeats": 1, "folds": 3, "threads": 1}


def stand_ins(column):
    try:
        ms.fit(column[:, None], np.arange(len(column)) % 7, 0, groups=False, drop_missing=True)
    except ms.InputError as error:
        return [float(each) for each in re.search(r"missing=\[(.+?)\]", str(error))[1].split(",")]
    return []


@pytest.mark.parametrize("share", [0.02, 0.04, 0.17, 0.4])
@pytest.mark.parametrize(
    ("code", "centre", "spread"),
    [
        *[(-99, 0, 1), (-99, 20, 5), (-99, 0, 50), (-99.9, 900, 200), (-9999, 5e4, 1e4)],
        *[(-9, 30, 5), (-1, 30, 5), (-200, 10, 3), (-999.25, 60, 20)],
        *[(99, 25, 5), (999, 300, 60), (999.9, 1013, 8), (65535, 300, 60)],
    ],
)
def test_a_code_is_found(code, centre, spread, share):
    values = np.random.default_rng(0).normal(centre, spread, 200)
    values[: int(200 * share)] = code
    assert list(stand_ins(values)) == [code]


def test_one_code_does_not_hide_another_nor_do_few_levels():
    assert list(stand_ins(np.array([*range(1, 6)] * 9 + [-99, -999, np.nan]))) == [-999, -99]


HONEST = {
    "skewed": lambda rng, n: rng.lognormal(3, 1.5, n).round(1),
    "counts": lambda rng, n: rng.poisson(rng.uniform(1, 120), n),
    "whole degrees": lambda rng, n: rng.normal(rng.uniform(0, 20), 7, n).round(),
    "often absent": lambda rng, n: rng.uniform(100, 200, n) * (rng.random(n) < 0.6),
    "capped percent": lambda rng, n: np.minimum(rng.normal(90, 10, n).round(1), 99.9),
    "coded design": lambda rng, n: rng.choice([-1.68, -1, 0, 1, 1.68], n),
    "dilutions": lambda rng, n: rng.choice([0.1, 1, 10, 100, 1000], n),
    "purities": lambda rng, n: rng.choice([50, 70, 99], n),
    "pressure": lambda rng, n: rng.normal(1005, 8, n).round(),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_pass(kind):
    rng = np.random.default_rng(0)
    columns = (HONEST[kind](rng, n).astype(float) for n in [15, 40, 200, 1000] * 10)
    assert [value for column in columns for value in stand_ins(column)] == []


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_refusal_names_the_value_its_columns_and_the_remedy(kind):
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(rng.normal(20, 5, (100, 3)), columns=["a", "b", "y"]).astype(kind)
    coded = clean.copy()
    coded.loc[4:20, ["b", "y"]] = kind(-99.9)

    def run(training, test, **more):
        X, y = ["a", "b"], "y"
        return ms.select(training[X], training[y], [0], test=(test[X], test[y]), **QUICK, **more)

    with pytest.raises(ms.InputError, match=r"17 rows of 'b', 'y' \(first: row 5\).*=\[-99.9]"):
        run(coded, clean)
    with pytest.raises(ms.InputError, match=r"1 row of 'b', 'y' \(first: test row 5\)"):
        run(clean, coded[:5])
    assert run(coded, clean, missing=-99.9, drop_missing=True).n_rows == 83
