"""Samples that were measured again: the warning, and the groups that test new ones."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._table.replicates import number_samples
from mlpselect._table.scaling import number_rows

pytestmark = pytest.mark.usefixtures("quiet")


def repeated(centres, repeats, jitter, seed=0):
    """In shuffled order. Each sample has an error of its own, which its repeats share."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.repeat(np.arange(len(centres)), repeats))
    X = centres[sample] + jitter * centres.std(axis=0) * rng.normal(size=centres[sample].shape)
    y = centres[:, 0] + 0.3 * rng.standard_normal(len(centres))
    return X, y[sample] + 0.02 * rng.standard_normal(len(sample)), sample


def uniform(*shape, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def found(X, y=None):
    y = X[:, 0] if y is None else y
    return number_rows(number_samples(X, y[:, None], number_rows(X))[:, None])


def warning(selection):
    return next((notice for notice in selection.warnings if notice.code == "replicates"), None)


SPECTRA = uniform(15, 3) @ np.exp(-((np.linspace(0, 4, 200) - np.c_[[1, 2, 3]]) ** 2))


@pytest.mark.parametrize("jitter", [0, 0.001, 0.01, 0.03])
@pytest.mark.parametrize(
    ("centres", "repeats"),
    [
        (uniform(12, 3), 8),
        (uniform(10, 4), 12),
        (uniform(40, 5), 2),
        (uniform(12, 3), np.arange(1, 13)),
        (np.c_[[0.0, 1, 2, 3.5, 5, 6]], 10),
        (SPECTRA, 3),
        (uniform(5, 3), 400),
        (uniform(1000, 10), 3),
    ],
    ids=["12x8", "10x12", "pairs", "unequal", "one input", "spectra", "long runs", "many samples"],
)
def test_the_samples_are_found(centres, repeats, jitter):
    X, y, sample = repeated(centres, repeats, jitter)
    np.testing.assert_array_equal(found(X, y), number_rows(sample[:, None]))


def test_scans_within_preparations_are_one_sample():
    preparations, _, sample = repeated(uniform(12, 4), 3, 0.03)
    X, _, preparation = repeated(preparations, 4, 0.0005)
    np.testing.assert_array_equal(found(X), number_rows(sample[preparation, None]))


KINDS = {
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape),
    "a grid of decades": lambda rng, shape: 10.0 ** rng.integers(0, 6, shape),
    "categories": lambda rng, shape: np.c_[rng.integers(0, 2, shape), rng.normal(size=shape[0])],
    "populations": lambda rng, shape: rng.normal(6 * rng.integers(0, 4, (shape[0], 1)), 1, shape),
}


def test_independent_rows_are_nearly_always_left_apart():
    rng, alarms = np.random.default_rng(0), []
    for kind, draw in KINDS.items():
        for shape in [(12, 1), (12, 3), (30, 2), (100, 1), (100, 5)] * 8 + [(800, 2)]:
            X = draw(rng, shape)
            alarms += [(kind, shape)] if found(X).max() < number_rows(X).max() else []
    assert len(alarms) <= 2, alarms  # of 246: chance does leave clusters, in one table of 1,000


def test_rows_that_only_thin_out_are_left_apart():
    t = np.random.default_rng(0).uniform(0, 3, (1000, 1))
    assert found(np.sin(t)).max() + 1 == len(t)


def test_reading_a_small_array_imports_neither_pandas_nor_scipy():
    code = (
        "import sys, numpy as np, mlpselect as ms;"
        "from mlpselect._table.reading import read_training_table;"
        "x = np.random.default_rng(0).random((20, 3)).repeat(2, axis=0);"
        "print(read_training_table(x[:, :2], x[:, 2], [ms.Network(0)], ms.Options()).groups.max());"
        "print({'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"19", b"set()"]


def test_small_differences_that_explain_the_output_are_not_jitter():
    centres = uniform(8, 3)
    X, _, sample = repeated(centres, 20, 0.02)
    assert found(X, (X - centres[sample])[:, 0]).max() + 1 == len(X)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_the_found_groups_are_the_true_ones_and_warm_scores_alone_are_warned_of(jitter):
    X, y, sample = repeated(uniform(12, 3), 8, jitter)
    assert "12 samples" in warning(ms.select(X, y, [0], confirm=False))
    auto, true, plain = (ms.select(X, y, [0], groups=each) for each in ("auto", sample, None))
    assert warning(auto) is warning(plain) is None
    assert auto.recommended.u == true.recommended.u
    assert plain.recommended.fresh_u == true.recommended.fresh_u


def test_with_the_found_groups_intervals_hold_for_new_samples():
    def coverage(seed, groups):
        X, y, _ = repeated(uniform(12, 3, seed=seed), 8, 0.01, seed)
        X_new, y_new, _ = repeated(uniform(500, 3, seed=99), 1, 0.01, 99)
        lower, upper = ms.select(X, y, [0, 3], groups=groups, starts=4).model.interval(X_new)
        return np.mean((lower < y_new) & (y_new < upper))

    assert np.mean([coverage(seed, False) for seed in range(12)]) < 0.6
    assert np.mean([coverage(seed, None) for seed in range(12)]) > 0.9


def test_auto_changes_nothing_without_replicates():
    X, y, _ = repeated(uniform(40, 3), 1, 0)
    assert str(ms.select(X, y, [0], groups="auto")) == str(ms.select(X, y, [0]))


def test_a_column_named_auto_is_meant_first():
    X, y, _ = repeated(uniform(12, 2), 8, 0.01)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(auto=np.arange(96) // 4)
    selection = ms.select(frame, y, [0], groups="auto")
    assert (selection.n_groups, selection.input_names) == (24, ("a", "b"))


def test_the_command_line_and_batches_take_auto(tmp_path):
    X, y, _ = repeated(uniform(12, 2), 8, 0.01)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=y)
    frame.to_csv(tmp_path / "t.csv", index=False)
    arguments = ["select", str(tmp_path / "t.csv"), "--targets", "y", "--hidden", "0"]
    assert "12 groups" in CliRunner().invoke(main, [*arguments, "--groups", "auto"]).output
    batch = ms.select_many({"t": frame}, "y", [0], groups="auto")
    assert batch["u"].item() == pytest.approx(ms.select(X, y, [0], groups="auto").recommended.u)
