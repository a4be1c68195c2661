"""Random tables in random dialects come back exactly as they were written."""

import contextlib
import csv
import io
import math
import random

import pandas as pd
import pytest

from mlpselect import InputError
from mlpselect._files.tables import read_table

LONG = 2500  # far more lines than the layout is chosen from


def random_file(seed, n_rows=None):
    """Return a file's bytes, its columns and the line of its first row."""
    rng = random.Random(seed)
    n_rows = n_rows or rng.randint(4, 30)
    separator = rng.choice([",", ";", "\t", "|", " "])
    decimal = rng.choice(".,")
    gap = rng.choice(["NA", "?"] if separator == " " else ["", "NA", "?"])
    columns = {}
    if rng.random() < 0.5:
        label = rng.choice(["S{}", "lot {}", "{:05}", "a;{}", "é, {}"])
        columns["sample"] = [label.format(row) for row in range(n_rows)]
    for index in range(rng.randint(2, 7)):
        scale, digits = 10.0 ** rng.randint(0, 4), rng.choice([0, 1, 2, 4, 20])
        values = [round(rng.gauss(0, scale), digits) for _ in range(n_rows)]
        if index and rng.random() < 0.3:
            values[rng.randrange(n_rows)] = math.nan
        columns[rng.choice(["x{}", "mass {}", "T{} (°C)"]).format(index)] = values

    def spell(cell):
        if isinstance(cell, str):
            return cell
        return gap if math.isnan(cell) else repr(cell).replace(".", decimal)

    above = rng.choice([[], [["Results"]], [["Run 12 of 30"], []], [["#exported"]]])
    if rng.random() < 0.8:
        above.append(list(columns))
        if rng.random() < 0.3:
            above.append([rng.choice(["(mm)", "kg", "m/s"]) for _ in columns])
    else:
        above = []
        columns = {f"c{number}": cells for number, cells in enumerate(columns.values(), 1)}
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerows(above)
    writer.writerows(map(spell, row) for row in zip(*columns.values(), strict=True))
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return text.getvalue().encode(encoding), columns, len(above) + 1


@pytest.mark.parametrize(("seeds", "n_rows"), [(range(150), None), (range(8), LONG)])
def test_random_tables_come_back_exactly(tmp_path, seeds, n_rows):
    path = tmp_path / "table.txt"
    for seed in seeds:
        content, columns, first_line = random_file(seed, n_rows)
        path.write_bytes(content)
        frame = read_table(path)
        pd.testing.assert_frame_equal(frame, pd.DataFrame(columns), check_exact=True, obj=str(seed))
        assert frame.attrs["lines"] == tuple(range(first_line, first_line + len(frame)))


@pytest.fixture
def with_odd_line(tmp_path):
    def read(line, **options):
        lines = ["id,x1,x2", *(f"s{row},{row / 7!r},{row}" for row in range(LONG))]
        (tmp_path / "table.csv").write_text("\n".join([*lines[:1202], line, *lines[1202:]]))
        return read_table(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("", None),
        (",,", None),
        ("#s,1,2", None),
        ("#12,1,2", ["#12", 1, 2]),
        ('"s,\nt",1,2', ["s,\nt", 1, 2]),
        ('5",1,2', ['5"', 1, 2]),
        ("s,NA,***", ["s", math.nan, math.nan]),
        ('s,1,"1,5"', ["s", 1, 1.5]),
        ("s,lost,2", ["s", "lost", 2]),
    ],
)
def test_an_odd_line_far_down_a_long_file_changes_no_other(with_odd_line, line, row):
    frame = with_odd_line(line)
    if row:
        assert frame.iloc[1201].tolist() == pytest.approx(row, nan_ok=True)
        assert frame.attrs["lines"][1201] == 1203
        frame = frame.drop(index=1201)
    assert list(map(float, frame["x1"])) == [row / 7 for row in range(LONG)]


@pytest.mark.parametrize("line", ["s,1", "s,1,2,3", '"s,t",1', "id,x1,x2", '"s,1,2'])
def test_a_bad_line_far_down_a_long_file_is_named(with_odd_line, line):
    with pytest.raises(InputError, match="line 1203"):
        with_odd_line(line)


def test_a_footer_may_be_longer_than_the_sample(with_odd_line):
    assert with_odd_line("", footer=1000)["x2"].tolist() == list(range(LONG - 1000))


DAMAGE = [
    *(each.encode() for each in ",;\t |\"'#%()[]<>.-e\r\n\0"),
    *(b"\n\n", b"NA", b"sep=", b"\xff", b"1e999", b"<0.1", b"#N/A", b"\xef\xbb\xbf", b"9" * 30),
]
FLAGS = [
    *[{}] * 6,
    *({"header": each} for each in (1, 2, "none")),
    *({"detection_limits": each} for each in ("half", "missing")),
    *(
        {"transpose": True},
        {"footer": 1},
        {"decimal": ","},
        {"missing": "1"},
        {"separator": "space"},
    ),
]


def check_damaged(seed, path):
    rng, content = random.Random(seed), bytearray(random_file(seed, None)[0])
    for _ in range(rng.randint(1, 6)):
        at = int(rng.random() ** 2 * len(content))  # mostly near the header
        content[at : at + rng.choice([0, 0, 1, 3, 40])] = rng.choice([b"", *DAMAGE])
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        frame = read_table(path, **rng.choice(FLAGS))
        assert len(frame.attrs["lines"]) == len(frame) > 0, seed
        assert frame.columns.is_unique, seed


def test_a_damaged_file_is_read_or_refused(tmp_path):
    for seed in range(200):
        check_damaged(seed, tmp_path / "table.txt")
