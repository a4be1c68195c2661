import pickle
from math import nan

import numpy as np
import pandas as pd
import pytest

from mlpselect import InputError
from mlpselect._files.reading import MAX_BYTES
from mlpselect._files.tables import read_table

XY = {"x": [1.5, 2.5], "y": [20.0, -3.0]}
UNNAMED = {"c1": XY["x"], "c2": XY["y"]}
SPECTRA = "2.61,2.62,2.66,2.71,2.7\n2.83,2.85,2.88,2.9,2.8\n2.58,2.59,2.63,2.64,2.6\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read


def assert_holds(frame, columns):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns), check_exact=True)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,20\n2.5,-3\n",
        "\ufeffx;y\r\n1,5;20\r\n2,5;-3",
        "x\ty\r1.5\t2e1\r2.5\t−3\r",
        "x,y\r\r\n1.5,20\r\r\n2.5,-3\r\r\n\x1a",
        '"x", "y"\n"1,5", "20"\n"2,5", "-3"\n',
        "   x     y\n 1.5  2.0D+01\n 2.5   -3.\n",
        "x y\n1,5 20\n2,5 -3\n",
        "sep=;\nx;y\n1.5;20\n2.5;-3\n",
        ",x ,,y,\n,,,,\n, 1.5,,20 ,\n  \n,2.5,,-3,\n,,,,\n",
        "x,y\n1.5,20,\n2.5,-3,\n",
        "Run 5, March\n\nx,y\n1.5,20\n2.5,-3\n",
        "Points,2\nOperator:,Kim\nx,y\n1.5,20\n2.5,-3\n",
        "Inputs,\nx,y\nmm,kg\n1.5,20\n2.5,-3\n",
        "x,y\n[furlongs],-\n1.5,20\n2.5,-3\n",
        "x,y\n-,-\n1.5,20\n2.5,-3\n",
        "# made today\nx,y\n1.5,20\n#9,9\n2.5,-3\n",
        "# x y\n1.5 20\n2.5 -3\n",
        "x,y\n1.5,20\n2.5,-3\n\nSource: the lab,\nEnd\n",
        "| x | y |\n|---|---|\n| 1.5 | 20 |\n| 2.5 | -3 |\n",
        "x\ty\n1.5\t\t20\n2.5\t-3\n",
    ],
)
def test_layouts_of_one_table_read_alike(read, text):
    assert_holds(read(text), XY)


@pytest.mark.parametrize("text", ["1.5,20\n2.5,-3", "1,5;20\n2,5;-3", "Title\n1.5 20\n2.5 -3"])
def test_columns_without_a_header_are_numbered(read, text):
    assert_holds(read(text), UNNAMED)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("y\n1,5\n2\n", {"y": [1.5, 2.0]}),
        ("fat content\n1.5\n2\n", {"fat content": [1.5, 2.0]}),
        ("x,y\n1,2\n", {"x": [1.0], "y": [2.0]}),
        ("1,2,3\n4,5,6\n7,8,9\n", {"c1": [1.0, 4, 7], "c2": [2.0, 5, 8], "c3": [3.0, 6, 9]}),
        ("x,y\n1,\n2,\n", {"x": [1.0, 2.0], "y": [nan, nan]}),
        ("id,x,y\na,,\nb,1,2\nc,,\n", {"id": list("abc"), "x": [nan, 1, nan], "y": [nan, 2, nan]}),
        ("id,y\n007,1\n010,2\n", {"id": ["007", "010"], "y": [1.0, 2.0]}),
        ("id,y\n1_1,1\n1_2,2\n", {"id": ["1_1", "1_2"], "y": [1.0, 2.0]}),
        ("id,y\n#1,1\n#2,2\n", {"id": ["#1", "#2"], "y": [1.0, 2.0]}),
        ("#,y\n1,5\n2,6\n", {"#": [1.0, 2.0], "y": [5.0, 6.0]}),
        ("id,y\nrun 1,5\nrun 2,6\n", {"id": ["run 1", "run 2"], "y": [5.0, 6.0]}),
        ("id     mass\nrun 1  5\nrun 2  6\n", {"id": ["run 1", "run 2"], "mass": [5.0, 6]}),
        ("dry mass  y\n1.5 5\n2.5 6\n", {"dry mass": [1.5, 2.5], "y": [5.0, 6]}),
        ("day;y\n31.01.2024;1,5\n", {"day": ["31.01.2024"], "y": [1.5]}),
        ("coat,y\nnone,1\nNA,2\n", {"coat": ["none", nan], "y": [1.0, 2.0]}),
        ("x,y\n1.50,1\nlost,2\n3,3\n", {"x": ["1.50", "lost", "3"], "y": [1.0, 2, 3]}),
        ("x;y\n1,5;1\nlost;2\n3;3\n", {"x": [1.5, "lost", 3.0], "y": [1.0, 2, 3]}),
        ("x;y\n1.234,5;1,234\n1 000;2\n", {"x": [1234.5, 1000], "y": [1.234, 2]}),
        ('x,y\n"1,234.5",1\n"2,000",2\n', {"x": [1234.5, 2000], "y": [1.0, 2]}),
        ("x,y\n1.250,0\n2.500,1.125\n", {"x": [1.25, 2.5], "y": [0, 1.125]}),
        ("x;y\n0.5;640\n1;1.280\n", {"x": [0.5, 1], "y": [640, 1.28]}),
        ("x,y\n-,1\n0,2\n0,4\n+,3\n", {"x": ["-", "0", "0", "+"], "y": [1.0, 2, 4, 3]}),
        ("q,y\naverage,1\naverage,2\n", {"q": ["average", "average"], "y": [1.0, 2]}),
        (
            "x,y\n<1,<2\n3,4\n<5,<6\n7,8\n",
            {"x": ["<1", "3", "<5", "7"], "y": ["<2", "4", "<6", "8"]},
        ),
        (",850,857\na,1,2\nb,2,3\n", {"row": ["a", "b"], "850": [1.0, 2], "857": [2.0, 3]}),
        ("Yacht data\nT V m\n1 2 3\n", {"T": [1.0], "V": [2.0], "m": [3.0]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
    ],
)
def test_cells_keep_their_meaning(read, text, columns):
    assert_holds(read(text), columns)


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "null", "?", "***", "-", "#DIV/0!"])
def test_spellings_of_a_missing_number(read, gap):
    assert_holds(read(f"x,y\n{gap},1\n2.5,2\n"), {"x": [nan, 2.5], "y": [1.0, 2.0]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["T (°C)", "µ", "é", "Größe", "€/m²"])
def test_encodings(read, encoding, name):
    frame = read(f"{name},y\n1,2\n".encode(encoding))
    assert list(frame) == [name, "y"]
    assert ("Windows-1252" in "".join(frame.attrs["notes"])) == (encoding == "cp1252")
    assert list(read(f"{name},y\n1,2\n".encode(encoding), encoding=encoding)) == [name, "y"]


@pytest.mark.parametrize(
    ("header", "before", "after"),
    [
        ("850,852,854,856,858", "", ""),
        ("4000.5,3996.6,3992.8,3980,3970", "", ""),
        ("0,1,2,3,4", "", ""),
        ("850,852,854,856,fat", "", ""),
        ("850,852,854,856,fat", "Spectra,,,,\n", "AU,AU,AU,AU,%\n"),
    ],
)
def test_wavelengths_are_a_header(read, header, before, after):
    frame = read(f"{before}{header}\n{after}{SPECTRA}")
    assert list(frame) == header.split(",")
    assert frame.iloc[:, 0].tolist() == [2.61, 2.83, 2.58]


@pytest.mark.parametrize(
    "text",
    [
        '"","x","y"\n"1",1.5,20\n"2",2.5,-3\n',
        '"x" "y"\n"7" 1.5 20\n"3" 2.5 -3\n',
        "x\ty\nfirst\t1.5\t20\nsecond\t2.5\t-3\n",
        ",x,y\n0,1.5,20\n1,2.5,-3\n",
    ],
)
def test_row_names_are_marked(read, text):
    frame = read(text)
    assert frame.attrs["row_names"] == "row"
    assert_holds(frame.drop(columns="row"), XY)


def test_everything_skipped_is_noted_and_rows_know_their_lines(read):
    frame = read('Trial 3\nid,x\n,(mm)\n"a\nb",1\n\n# paused\nc,2\nChecked by Kim\n')
    assert pickle.loads(pickle.dumps(frame.copy())).attrs == {
        "lines": (4, 8),
        "row_names": None,
        "notes": [
            "Skipped the title on line 1: 'Trial 3'.",
            "Skipped the units on line 3: '(mm)'.",
            "Skipped the comments on line 7.",
            "Skipped the footer on line 9: 'Checked by Kim'.",
            "Skipped the empty line 6.",
        ],
    }


@pytest.mark.parametrize(
    ("text", "message", "options", "last_column"),
    [
        ("x;y\n1;1,234\n", "'1,234' in column 'y', line 2.*decimal=','", {"decimal": ","}, [1.234]),
        ("x;y\n1;1,234\n", "is 1234 with decimal='.'", {"decimal": "."}, [1234]),
        ("x;y\n1;2.500\n2;3.125\n", "'2.500' in column 'y'", {"decimal": ","}, [2500, 3125]),
        ("x\ty\n1\t640\n2\t1.280\n", "'y', line 3", {"decimal": ","}, [640, 1280]),
        ("x,y\n1,75\n2,-1.250\n", "'-1.250'", {"decimal": "."}, [75, -1.25]),
        ("x;y\n1,5;1.234\n", "'1.234' in column 'y', line 2", {"decimal": ","}, [1234]),
        ("id,y\na,1\nb,2\nTotal,9\n", "line 4.*footer=1", {"footer": 1}, [1, 2]),
        ("id,y\na,1\nb,3\nMean,2\nSD,1\nEnd\n", "line 4.*footer=3", {"footer": 3}, [1, 3]),
        ("x,y\n1,2\n4,5\n2,2\n7,9\nEnd\n", "line 5.*footer=2", {"footer": 2}, [2, 5, 2]),
        ("1,2,3,4,5\n2,2,1,4,1\n3,1,1,5,2\n", "line 1.*header=1", {"header": 1}, [1, 2]),
        ("id,y\nmin,1\nmax,3\n", "line 3.*footer=0", {"footer": 0}, [1, 3]),
        ("x,y,z\n1,2,3\n4,5,6\n7,8\n", "line 4.*2 cells.*footer=1", {"footer": 1}, [3, 6]),
        ("x,x\n1,2\n", "line 1 has 'x' more than once.*header=", {"header": "none"}, ["x", "2"]),
        ("a,b\nx,y\n1,2\n", "header=1 or header=2", {"header": 2}, [2]),
        ("x,y\nleagues,stone\n1,2\n", "header=1 or header=2", {"header": "1"}, [2]),
        ("5,lost,2\n4,1,3\n6,2,1\n", "line 1.*header='none'", {"header": False}, [2, 3, 1]),
        ("x,y\n1,2\n\nu,v\n3,4\n", "line 4.*second table.*header=4", {"header": 4}, [4]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    read, text, message, options, last_column
):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **options).iloc[:, -1].tolist() == last_column


def test_an_unusual_separator_can_be_given(read):
    assert_holds(read("x:y\n1.5:20\n2.5:-3\n", separator=":"), XY)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "table.csv': the file is empty"),
        (",,\n,,\n", {}, "no rows of data"),
        ("x,y\n", {}, "column names but no rows"),
        (bytes(range(256)) * 4, {}, "not a text table"),
        (b"\0\1\2\3" * 99, {}, "not a text table"),
        (b"x,y\n1,2\n\0\0\0\0\0\0,4\n" + b"5,6\n" * 99, {}, "line 3 holds a NUL"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, "damaged or locked workbook"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "line 3 .* has 3 cells, but the table has 2"),
        ("x,y\n1.5,2,3\n4.5,5,6\n", {}, "line 1 has 2 names, but the rows have 3"),
        ('x,y\n1,2\n"3,4\n5,6\n', {}, "line 3 has a quote that is never closed"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "line 1 has 2 names, but the rows have 4"),
        ("x\n1\n", {"header": 0}, "header= must be a line number from 1"),
        ("x\n1\n", {"header": 9}, "header=9 points to"),
        ("x\n1\n", {"footer": -1}, "footer= must be"),
        ("x\n1\n", {"decimal": ";"}, "decimal= must be"),
        ("x\n1\n", {"separator": "ab"}, "separator= must be"),
        ("x\n1\n", {"sheet": "a"}, "sheet= applies to workbooks"),
    ],
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_paths_that_hold_no_table(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, message in [("absent", "no such file"), (".", "directory"), ("huge", "1 GiB")]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)
    (tmp_path / "huge").unlink()


def test_gaps_in_many_columns_share_one_note(read):
    notes = read("x,y,z\n?,1,\n2,NaN,3\n4,5,6\n").attrs["notes"]
    assert notes == ["Read '?', 'NaN' as missing in 'x', 'y'."]


@pytest.mark.parametrize("width", [3, 300])
def test_the_frame_can_be_changed_and_added_to(tmp_path, width):
    given = pd.DataFrame(np.arange(4.0 * width).reshape(4, width) ** 0.5).add_prefix("x")
    given.assign(name=list("abcd")).to_csv(path := tmp_path / "t.csv", index=False)
    frame = read_table(path)
    frame.loc[0, ["x1", "name"]] = -1.0, "z"
    frame["more"] = 1
    assert frame.loc[0, ["x0", "x1", "name", "more"]].tolist() == [0.0, -1.0, "z", 1]
