import pytest

import mlpselect as ms
from mlpselect._table.schema import parse_columns, resolve_columns

RISING = ["id", *(f"{400.5 + 2 * j}" for j in range(700)), "fat"]


def named(text, names):
    found = parse_columns(text, names)
    return names[found[0]], names[found[-1]], len(found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("900:1000", ("900.5", "998.5", 50)),
        ("450:460", ("450.5", "458.5", 5)),  # which are also positions
        ("900.5:1000", ("900.5", "998.5", 50)),
        ("1790:2500", ("1790.5", "1798.5", 5)),
        ("2:6", ("400.5", "408.5", 5)),
    ],
)
def test_a_range_takes_the_channels_between_its_ends(text, expected):
    assert named(text, RISING) == expected


def test_falling_wavenumbers_with_units():
    names = [f"{value} cm-1" for value in range(9000, 3999, -500)]
    assert named("4200:5100", names) == named("5100:4200", names) == ("5000 cm-1", "4500 cm-1", 2)
    assert resolve_columns(["4200:5100"], names) == [8, 9]


@pytest.mark.parametrize("text", ["3000:4000", "1000:900", "900:fat"])
def test_a_range_without_channels_is_refused(text):
    with pytest.raises(ms.InputError):
        parse_columns(text, RISING)
