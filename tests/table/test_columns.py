import numpy as np
import pytest

from mlpselect import InputError
from mlpselect._table.schema import find_column, parse_columns, resolve_columns

NAMES = ["id", "a001", "a002", "a003", "Fat", "mass, kg", "C:N", "protein"]
WAVELENGTHS = ["sample", "850.0", "852.0", "854.5", "2", "fat"]


def test_an_exact_name_beats_one_in_another_case():
    assert find_column("t", ["T", "t"]) == 1
    assert find_column(" fat ", NAMES) == 4


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("protein, fat,", NAMES, [7, 4]),
        ("a001:a003", NAMES, [1, 2, 3]),
        ("2,4:5", NAMES, [1, 3, 4]),
        ("2:fat", NAMES, [1, 2, 3, 4]),
        ("id,mass, kg,c:n", NAMES, [0, 5, 6]),
        ("mass, kg:C:N", NAMES, [5, 6]),
        ("850:854.5", WAVELENGTHS, [1, 2, 3]),
        ("2", WAVELENGTHS, [4]),
        ("850.5", ["850,5", "851,5"], [0]),
        ("1,2", ["a", "b", "1.2"], [0, 1]),
    ],
)
def test_command_line_lists(text, names, expected):
    assert parse_columns(text, names) == expected


@pytest.mark.parametrize(
    ("text", "names", "message"),
    [
        ("protien", NAMES, "no column 'protien'. Did you mean 'protein'"),
        ("a001:protien", NAMES, "no column 'protien'. Did you mean 'protein'"),
        ("zzz", NAMES, "The columns are 'id', 'a001'"),
        ("zzz", [f"a{n}" for n in range(99)], r"'a5', \.\.\., 'a93'"),
        ("Ab", ["ab", "AB"], "more than one column: 'ab', 'AB'"),
        ("a003:a001", NAMES, "runs backwards"),
        ("a001:a003,3", NAMES, "'a002' is given more than once"),
        ("0", NAMES, "positions run from 1 to 8"),
        ("860:900", WAVELENGTHS, "no column '860:900'|no column '860'"),
        ("2:6", WAVELENGTHS, "mixes a column's name with a position"),
        (" , ", NAMES, "names no column"),
        ("\x1b[2J", NAMES, r"'\\x1b\[2J'"),
    ],
)
def test_bad_lists_say_what_is_wrong(text, names, message):
    with pytest.raises(InputError, match=message):
        parse_columns(text, names)


def test_python_callers_count_from_zero():
    assert resolve_columns([0, np.int64(7), "a002:fat", "C:N"], NAMES) == [0, 7, 2, 3, 4, 6]
    assert resolve_columns("protein", NAMES) == [7]


@pytest.mark.parametrize(
    ("item", "message"),
    [(8, "from 0 to 7"), (-1, "from 0 to 7"), (True, "not by True"), ("3", "no column '3'")],
)
def test_python_callers_get_no_guesses(item, message):
    with pytest.raises(InputError, match=message):
        resolve_columns([item], NAMES)
