"""Which columns of a design's sheet, or of two joined files, become inputs."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main

N = 24
SHUFFLED = np.random.default_rng(0).permutation(N)
SIGNS = ["".join(signs) for signs in itertools.product("+−", repeat=3)]


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heat, noise = np.random.default_rng(1).random((2, N))
    return pd.DataFrame({"heat": heat, "y": 3 * heat + noise / 20})


def inputs_of(frame, *flags):
    frame.to_csv("a.csv", index=False)
    line = ["select", "a.csv", "--targets=y", "--hidden=0", "--format=json", *flags]
    result = CliRunner().invoke(main, line)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["inputs"], " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "columns",
    [
        {"StdOrder": SHUFFLED + 1, "RunOrder": range(1, N + 1), "PtType": [1, -1, 0] * 8},
        {"CenterPt": [1, 1, 0] * 8, "Standard order": SHUFFLED + 1},
        {"Std": SHUFFLED + 1, "Run": range(1, N + 1), "Space Type": ["Axial", "Center"] * 12},
        {"Pattern": [*SIGNS, "a00", "0A0", "000", "000"] * 2},
        {"Pattern": [11, 12, 13, 21, 22, 23] * 4},
        {"Exp No": range(1, N + 1), "Run Order": SHUFFLED + 1, "Incl/Excl": "Incl"},
        {"run.order": [*range(1, 13)] * 2, "std.order": SHUFFLED % 12 + 1},
        {"run.no.in.std.order": SHUFFLED % 8 + 1, "run.no.std.rp": SHUFFLED % 8 + 1.1},
    ],
)
def test_a_designs_bookkeeping_is_left_out_with_a_note(runs, columns):
    inputs, said = inputs_of(pd.DataFrame(columns).join(runs))
    assert inputs == ["heat"]
    assert all(repr(name) in said.partition("run order, point type")[2] for name in columns)


def test_real_inputs_with_such_names_stay(runs):
    columns = {
        "Std": SHUFFLED / 7,
        "Order": [0, 1, 2] * 8,
        "Run": [30, 60, 90, 120] * 6,
        "Pattern": ["grid"] * 12 + ["star"] * 12,
        "Type": np.where(SHUFFLED % 2, "center", "edge"),
        "Block": SHUFFLED % 3 + 1,
    }
    assert inputs_of(pd.DataFrame(columns).join(runs))[0] == [*columns, "heat"]


def test_bookkeeping_is_an_input_if_named(runs):
    assert inputs_of(runs.assign(RunOrder=SHUFFLED), "--inputs=heat,RunOrder")[0][1] == "RunOrder"


def joined(first, second, **keywords):
    first.to_csv("a.csv", index=keywords.pop("index", False))
    second.to_csv("b.csv", index=keywords.pop("index_too", False))
    return ms.read_table("a.csv", join="b.csv", **keywords)


@pytest.mark.parametrize(
    ("name", "values", "is_input"),
    [
        ("vial", SHUFFLED**2 + 100, False),
        ("position", SHUFFLED + 1, False),
        ("well", [f"{at % 4}-{at}" for at in range(N)], False),
        ("dose", 10 * SHUFFLED, True),
        ("hours", SHUFFLED / 4, True),
    ],
)
def test_files_are_joined_on_a_unique_column_that_they_share(runs, name, values, is_input):
    runs[name] = values
    lab = runs[[name, "y"]].iloc[SHUFFLED].rename(columns={name: name.upper()})
    for index in (False, True):  # which only counts the rows of each file
        both = runs.drop(columns="y"), lab.reset_index(drop=True)
        frame = joined(*both, index=index, index_too=index)
        assert frame["y"].tolist() == runs["y"].tolist()
    assert inputs_of(both[0], "--join=b.csv")[0] == ["heat", name][: 1 + is_input]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"batch": np.arange(N) // 4}, {"batch": SHUFFLED // 4}),
        ({"vial": range(N)}, {"vial": range(100, 100 + N)}),
        ({"vial": range(N)}, {"tube": SHUFFLED}),
        ({"vial": range(N), "slot": range(N)}, {"vial": SHUFFLED, "slot": range(N)}),
        ({"id": range(N), "vial": range(N)}, {"id": range(N), "vial": SHUFFLED}),
    ],
)
def test_a_join_that_a_column_contradicts_is_refused(runs, first, second):
    both = runs[["heat"]].assign(**first), runs[["y"]].assign(**second)
    with pytest.raises(ms.InputError, match=r"'(vial|batch)'.*on='order'"):
        joined(*both)
    assert joined(*both, on="order")["y"].tolist() == runs["y"].tolist()


def test_shared_columns_that_agree_are_no_doubt(runs):
    for shared in ({"batch": SHUFFLED // 4}, {"vial": SHUFFLED, "id": range(N)}):
        frame = joined(runs[["heat"]].assign(**shared), runs[["y"]].assign(**shared))
        assert frame["y"].tolist() == runs["y"].tolist()


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize(("prefix", "width"), [("", 12), ("nm", 32)])
def test_a_labs_other_results_are_inputs_only_if_named(runs, prefix, width):
    shapes = np.sin(np.arange(width) / 9 + runs[["heat"]].to_numpy()) + runs[["y"]].to_numpy()
    channels = [f"{prefix}{900 + 2 * j}" for j in range(width)]
    spectra = pd.DataFrame(shapes, columns=channels).assign(vial=range(N))
    lab = runs.assign(vial=range(N)).iloc[SHUFFLED]
    for first, second in ((lab, spectra), (spectra, lab)):
        frame = joined(first, second)
        inputs, said = inputs_of(first, "--join=b.csv", "--components=2")
        assert inputs == channels
        assert "reference values, which a new spectrum will lack: 'heat'" in said
        summary = ms.select_many(frame, "y", [0], components=2, save="models")
        assert list(ms.load(summary["model"][0]).input_names) == channels
    assert inputs_of(spectra, "--join=b.csv", "--inputs=heat")[0] == ["heat"]


def test_two_files_of_ordinary_inputs_both_give_theirs(runs):
    runs.assign(vial=range(N)).to_csv("b.csv", index=False)
    first = pd.DataFrame({"vial": SHUFFLED, "speed": np.cos(SHUFFLED)})
    assert inputs_of(first, "--join=b.csv")[0] == ["speed", "heat"]
