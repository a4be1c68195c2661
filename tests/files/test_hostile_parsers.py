"""Our parsers read back what was written, and answer any other text with an InputError."""

import contextlib
import random

import pytest

import mlpselect as ms
from mlpselect._cli.task import build_candidates
from mlpselect._table.schema import parse_columns, resolve_columns

PIECES = [*"0123456789,,::-x× .+a", "..", "–", "linear", "snv", "savgol", "none", "²", "٣", "\x1c"]
PIECES += ["poly:", "pls", "gp", ":evidence", ":scale", ":noise_std=", "=", "nan"]
NAMES = ["a", "A", "a:1", "1,5", "1.5", "3", "x 1", "0", ""]


def parse_hidden(text):
    return [each.hidden for each in build_candidates({"hidden": text}, {})]


def check_any_text(text):
    with contextlib.suppress(ms.InputError):
        sizes = parse_hidden(text)
        assert 0 < len(sizes) <= 1000
        assert all(width >= 0 for size in sizes for width in size or ())
    with contextlib.suppress(ms.InputError):
        steps = ms.Network(0, preprocess=text).preprocess
        assert ms.Network(0, preprocess=steps).preprocess == steps
    for parse in (parse_columns, resolve_columns):
        with contextlib.suppress(ms.InputError):
            found = parse(text, NAMES)
            assert 0 < len(found) == len(set(found) & set(range(len(NAMES))))


def test_random_text_is_read_or_refused():
    rng = random.Random(0)
    for _ in range(1500):
        check_any_text("".join(rng.choices(PIECES, k=rng.randrange(8))))


@pytest.mark.parametrize("seed", range(3))
def test_sizes_and_columns_read_back(seed):
    rng = random.Random(seed)
    names = [f"{rng.choice(['fat ', 'a_', 'µ'])}{j}" for j in range(60)]
    for _ in range(50):
        ends = sorted(rng.sample(range(60), 6))
        ranges = list(zip(ends[::2], ends[1::2], strict=True))
        expected = [j for first, last in ranges for j in range(first, last + 1)]
        layers = tuple(rng.choices(range(1, 99), k=rng.randint(2, 4)))
        text = ", ".join(f"{first}{rng.choice(['-', ':', ' .. '])}{last}" for first, last in ranges)
        sizes = parse_hidden(text + "," + rng.choice("xX×").join(map(str, layers)))
        assert sizes == [*((j,) if j else () for j in expected), layers]
        by_name = [f"{names[first].upper()}:{names[last]}" for first, last in ranges]
        assert resolve_columns(by_name, names) == expected
        assert parse_columns(",".join(by_name), names) == expected
        assert parse_columns(",".join(f"{a + 1}:{b + 1}" for a, b in ranges), names) == expected
