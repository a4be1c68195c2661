"""Splitters on tables that lose rows, venetian blinds, and Kennard–Stone test sets."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, check_cv

import mlpselect as ms
from made_up import straight
from mlpselect._cli import main

pytestmark = pytest.mark.usefixtures("quiet")
X, Y = straight(40, outputs=1, slope=3)
ROWS = np.arange(40)


def held_out(folds, X=X, Y=Y, **options):
    selection = ms.select(X, Y, [0], folds=folds, refit="fresh", decay=0, threads=1, **options)
    return selection.recommended.held_out_predictions.ravel()


def by_least_squares(pairs, kept=ROWS):
    design, found = np.c_[X, np.ones(len(X))], {}
    for pair in pairs:
        train, test = (np.intersect1d(rows, kept) for rows in pair)
        found |= zip(
            test, design[test] @ np.linalg.lstsq(design[train], Y[train, 0])[0], strict=True
        )
    return [found[row] for row in sorted(found)]


def pairs_of(fold_of):
    return list(PredefinedSplit(fold_of).split())


@pytest.mark.parametrize("how", ["missing", "weightless"])
@pytest.mark.parametrize(
    "splitter",
    [
        PredefinedSplit(ROWS % 4),
        PredefinedSplit(np.where(ROWS < 9, -1, ROWS % 2)),
        PredefinedSplit(np.where(np.isin(ROWS, [3, 17]), 2, ROWS % 2)),  # a whole fold is dropped
        check_cv([(ROWS[:12], ROWS[12:20]), (ROWS[:20], ROWS[20:30])]),  # never reaches the end
    ],
)
def test_a_splitter_with_rows_of_its_own_means_the_callers_rows(splitter, how):
    is_kept = ~np.isin(ROWS, [3, 17])
    dropping = {"Y": np.where(is_kept[:, None], Y, np.nan), "drop_missing": True}
    found = held_out(splitter, **(dropping if how == "missing" else {"weights": 1.0 * is_kept}))
    expected = by_least_squares(splitter.split(), ROWS[is_kept])
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    "splitter",
    [
        KFold(3),
        ShuffleSplit(1, train_size=15, test_size=5, random_state=0),
        PredefinedSplit(ROWS[3:] % 3),
    ],
)
def test_any_other_splitter_divides_the_rows_that_are_left(splitter):
    kept = ROWS[3:]
    expected = by_least_squares([(kept[a], kept[b]) for a, b in splitter.split(kept)])
    np.testing.assert_allclose(held_out(splitter, weights=1.0 * (ROWS > 2)), expected, atol=1e-6)


def test_predefined_inner_folds_are_followed_into_the_outer_ones():
    result = ms.assess(X, Y, [0], outer_folds=2, folds=PredefinedSplit(ROWS % 3), threads=1)
    assert len(result.rows) == 40


@pytest.mark.parametrize("weights", [None, 1.0 * (ROWS > 0)])
def test_a_splitter_made_for_a_longer_table_is_refused(weights):
    with pytest.raises(ms.InputError, match="outside 0 to 39"):
        held_out(PredefinedSplit(np.arange(50) % 2), weights=weights)


@pytest.mark.parametrize(
    ("folds", "groups", "fold_of"),
    [
        ("venetian", None, ROWS % 10),
        ("Venetian-blinds:3", None, ROWS % 3),
        ("venetian:3:4", None, ROWS // 4 % 3),
        ("venetian:3", 100 - ROWS // 2, ROWS // 2 % 3),
    ],
)
def test_venetian_blinds_deal_the_samples_in_turn(folds, groups, fold_of):
    expected = by_least_squares(pairs_of(fold_of))
    np.testing.assert_allclose(held_out(folds, groups=groups), expected, atol=1e-6)


def test_blinds_also_confirm_calibrate_and_assess_and_are_saved(tmp_path):
    blinds, listed = (
        ms.select(X, Y, [0], folds=folds, threads=1) for folds in ("venetian:4", pairs_of(ROWS % 4))
    )
    assert blinds.recommended.fresh_u == listed.recommended.fresh_u
    np.testing.assert_array_equal(blinds.model.interval(X), listed.model.interval(X))
    assert "4 venetian-blind folds" in str(blinds)
    blinds.model.save(tmp_path / "m")
    assert ms.load(tmp_path / "m").options.folds == "venetian:4"
    outer = ms.assess(X, Y, [0], outer_folds="venetian:2", threads=1).folds
    assert outer[1].rows.tolist() == ROWS[1::2].tolist()


@pytest.mark.parametrize("spelling", [":1", ":", ":3:0", ":x", ":41", ":3:20", ":" + "9" * 5000])
def test_senseless_blinds_are_refused(spelling):
    with pytest.raises(ms.InputError, match="venetian"):
        held_out("venetian" + spelling)


def textbook_training_rows(points, count):
    def apart(a, b):
        return np.linalg.norm(points[a] - points[b])

    rows = range(len(points))
    chosen = list(max(itertools.combinations(rows, 2), key=lambda pair: apart(*pair)))
    while len(chosen) < count:
        chosen.append(max(rows, key=lambda row: min(apart(row, other) for other in chosen)))
    return sorted(chosen)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_kennard_stone_is_the_textbook_rule(seed, scale):
    points = np.random.default_rng(seed).normal(size=(28, 3)) * [1, 3, 10]
    train, test = ms.kennard_stone(points, scale=scale)
    assert train.tolist() == textbook_training_rows(points / points.std(axis=0) ** scale, 21)
    assert sorted([*train, *test]) == list(range(28))


def test_the_ties_of_a_grid_are_broken_alike_in_any_units():
    grid = np.array(list(itertools.product(range(4), repeat=3)), dtype=float)
    expected = ms.kennard_stone(grid, 20)[1]
    assert ms.kennard_stone(grid * [0.1, 1e90, 7] + [0.3, 0, 1e3], 20)[1].tolist() == [*expected]


@pytest.mark.parametrize("named", [False, True])
def test_no_test_sample_has_a_replicate_among_the_training_rows(named):
    scans = X.repeat(3, axis=0) + 1e-3 * np.random.default_rng(0).normal(size=(120, 3))
    frame = pd.DataFrame(scans, columns=[*"abc"]).assign(sample=[f"S{i // 3}" for i in range(120)])
    _, test = ms.kennard_stone(frame, groups="sample") if named else ms.kennard_stone(scans)
    means = scans.reshape(40, 3, 3).mean(axis=1) / scans.std(axis=0)
    samples = np.delete(ROWS, textbook_training_rows(means, 30))
    assert test.tolist() == [3 * sample + scan for sample in samples for scan in range(3)]
    assert len(set(ms.kennard_stone(scans, groups=False)[1] // 3)) > 10


def test_kennard_stone_takes_categories_and_gaps_and_trains_on_a_rare_level():
    frame = pd.DataFrame(X, columns=[*"abc"]).assign(kind=np.where(ROWS == 7, "rare", "usual"))
    frame.loc[5, "a"] = np.nan
    train, test = ms.kennard_stone(frame, 30)
    assert 7 in train and len(test) == 30


@pytest.mark.parametrize("size", [0, 39, 0.001, 0.99, 1.0, True, np.nan, "a quarter"])
def test_a_senseless_test_size_is_refused(size):
    with pytest.raises(ms.InputError, match=r"test.size"):
        ms.kennard_stone(X, size)


def test_too_long_a_table_is_refused():
    with pytest.raises(ms.InputError, match="at most 10,000 rows"):
        ms.kennard_stone(np.arange(10_001))


@pytest.mark.parametrize("size", ["10", "0.25", "25%", "25%:unscaled"])
def test_the_flags_give_the_split_and_the_folds_of_python(tmp_path, size):
    frame = pd.DataFrame(np.c_[X * [1, 5, 25], Y], columns=[*"abcy"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    words = f"select {tmp_path}/t.csv --targets y --hidden 0 --folds venetian:5 --format json"

    def run(*more):
        return CliRunner().invoke(main, [*words.split(), *more])

    train, test = ms.kennard_stone(frame[[*"abc"]], scale="unscaled" not in size)
    pairs = [(frame.iloc[rows, :3], frame.y.iloc[rows]) for rows in (train, test)]
    expected = ms.select(*pairs[0], [0], test=pairs[1], folds="venetian:5").recommended
    result = run("--test-kennard-stone", size)
    found = json.loads(result.stdout)["recommended"]
    assert (found["u"], found["msep"]) == pytest.approx((expected.u, expected.msep))
    listed = result.stderr.partition("--test-rows ")[2].partition(".")[0]
    assert run("--test-rows", listed).stdout == result.stdout
    assert "only one of" in run("--test-kennard-stone", size, "--test-rows", "1").stderr
    assert "such as 0.25" in run("--test-kennard-stone", "many").stderr
