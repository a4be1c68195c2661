"""The habits of laboratories' text files: codes, limits, extra headers, two files, columns."""

from itertools import permutations
from math import nan

import numpy as np
import pandas as pd
import pytest

import mlpselect as ms

XY = {"x": [1.5, 2.5], "y": [20.0, -3.0]}
SPECTRA = "a,.61,.62,.56,.71,.7\nb,.83,.85,.78,.9,.8\nc,.58,.59,.53,.64,.6\nd,.7,.72,.6,.8,.7\n"


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, second=None, **options):
        (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        if second:
            (tmp_path / "b.csv").write_text(second)
            options["join"] = tmp_path / "b.csv"
        return ms.read_table(tmp_path / "a.csv", **options)

    return write_and_read


def assert_holds(frame, columns):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(columns), check_exact=True)


def notes(frame):
    return " ".join(frame.attrs["notes"])


def test_declared_codes_are_missing_in_any_spelling(read):
    frame = read("x;y\nlost;-99,0\n-99;2,5\n3;-9,9e1\n4;5\n", missing=[-99, "lost"])
    assert_holds(frame, {"x": [nan, nan, 3, 4], "y": [nan, 2.5, nan, 5]})
    assert "4 cells (2 in 'x', 2 in 'y')" in notes(frame)


@pytest.mark.parametrize(
    "axes", ["nm,850,852,854,856,858\n", "nm,850,852,854,856,858\n,1,2,3,4,5\n"]
)
@pytest.mark.parametrize("header", [None, 1])
def test_further_headers_of_numbers_are_skipped(read, axes, header):
    frame = read(f"cm-1,11765,11737,11710,11682,11655\n{axes}{SPECTRA}", header=header)
    assert frame["11765"].tolist() == [0.61, 0.83, 0.58, 0.7]
    assert "Skipped more headers on line" in notes(frame)


@pytest.mark.parametrize(
    "cell", ["#SPILL!", "#VALEUR!", "#¡VALOR!", "#ЗНАЧ!", "#N/B", "#Error", "########"]
)
def test_an_error_value_in_the_first_cell_is_missing(read, cell):
    text = f"########\nx,y\n{cell},1\n#7,9\n2.5,2\n"
    assert_holds(read(text), {"x": [nan, 2.5], "y": [1.0, 2.0]})


def test_a_name_may_start_with_a_hash(read):
    assert read("id,y\nA,1\n#12,2\n#B,3\nC,4\nD,5\n")["id"].tolist() == ["A", "#12", "C", "D"]
    assert read("id,y\n# 1,5\n# 2,3\n")["id"].tolist() == ["# 1", "# 2"]
    assert read("x,y\n#1,2\n#3,4\n#5,6\n7,8\n")["x"].tolist() == [7]


@pytest.mark.parametrize("text", ["c,y\n1.1,1\n1.10,2\nNA,3\n", "c;y\n1,1;1\n1,10;2\n-;3\n"])
def test_declared_categories_stay_as_written(read, text):
    assert list(read(text, categorical="c")["c"].cat.categories) == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("%  x  y\n1.5 20\n2.5 -3\n", ["x", "y"]),
        ("%\tx\ty\n1.5\t20\n2.5\t-3\n", ["x", "y"]),
        ("%,y\n1.5,20\n2.5,-3\n", ["%", "y"]),
        ("x (ft, in), y [a,b]\n1.5, 20\n2.5, -3\n", ["x (ft, in)", "y [a,b]"]),
        ("x (K) y [m s-1]\n1.5 20\n2.5 -3\n", ["x (K)", "y [m s-1]"]),
        ("x\ty\ncontinuous\tcontinuous\n\tclass\n1.5\t20\n2.5\t-3\n", ["x", "y"]),
        ("x,y\nDATA,DATA\n1.5,20\n2.5,-3\n", ["x", "y"]),
        ("x,y\nfloat,float\ninput,output\nmm,kg\n1.5,20\n2.5,-3\n", ["x", "y"]),
    ],
)
@pytest.mark.parametrize("header", [None, 1])
def test_marks_units_types_and_roles_around_the_names(read, text, names, header):
    assert_holds(read(text, header=header), dict(zip(names, XY.values(), strict=True)))


def test_a_given_header_settles_lines_of_unknown_words(read):
    assert_holds(read("x,y\nZahl,Zahl\nEin,Aus\n1.5,20\n2.5,-3\n", header=1), XY)


def test_a_header_with_too_many_names_takes_the_blame(read):
    with pytest.raises(ms.InputError, match="header on line 1 has 3 names, but the rows have 2"):
        read("x,in mm,y\n1.5,20\n2.5,-3\n")
    assert read("x,in mm,y\n1.5,20\n2.5,-3\n", header="none")["c2"].tolist() == XY["y"]


@pytest.mark.parametrize(
    ("rule", "low", "high"),
    [
        ("half", 0.1, 9),
        ("sqrt2", 0.2 / 2**0.5, 9),
        ("limit", 0.2, 9),
        ("zero", 0, 9),
        ("missing", nan, nan),
    ],
)
def test_detection_limits_follow_the_stated_rule(read, rule, low, high):
    frame = read("x;y\n<0,2;1\n< 0,2;2\n0,7;3\n>9;5\n", detection_limits=rule)
    np.testing.assert_allclose(frame["x"], [low, low, 0.7, high])
    assert "3 cells (3 in 'x')" in notes(frame)


@pytest.mark.parametrize("other", ["0.7", "<0.5"])
def test_detection_limits_are_refused_by_default(read, other):
    frame = read("x,y\n" + "".join(f"{other if i % 2 else '<0.2'},{i % 7}\n" for i in range(20)))
    with pytest.raises(ms.InputError, match=r"'<0.2'.*detection_limits="):
        ms.select(frame[["x"]], frame["y"], [0])


def test_two_files_are_joined_by_name_and_the_odd_names_listed(read):
    frame = read("sample,x\n1.1,1\n1.10,2\n7,3\n1.1,4\n", "Sample,y\n1.10,20\n9,0\n1.1,10\n")
    assert_holds(frame[["x", "y"]], {"x": [1.0, 2, 4], "y": [10.0, 20, 10]})
    assert frame.attrs["lines"] == (2, 3, 5)
    assert all(part in notes(frame) for part in (": '7'.", ": '9'.", "several rows for '1.1'"))


def test_the_names_are_found_under_different_headers(read):
    assert read("file,x\nA,1\nB,2\n", "code,y\nB,20\nA,10\n")["y"].tolist() == [10, 20]
    assert read("p,x\n5,1\n6,2\n", "q,y\n6,20\n5,10\n", on="p=q")["y"].tolist() == [10, 20]


def test_two_files_without_names_are_joined_by_order(read):
    assert_holds(read("x\n1.5\n2.5\n", "y\n20\n-3\n7\n", join_layout={"footer": 1}), XY)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("y\n1\n2\n3\n", "has 2 rows and .* has 3"),
        ("id,y\nA,1\nA,2\n", "more than one row for 'A'"),
        ("id,y\nC,1\nD,2\n", "no name in 'id'"),
        ("name,y\nC,1\nD,2\n", "on='order'"),
    ],
)
def test_a_doubtful_join_is_refused(read, second, message):
    with pytest.raises(ms.InputError, match=message):
        read("id,x\nA,1\nB,2\n", second)


@pytest.mark.parametrize("index", [False, True])
def test_one_sample_to_a_column(read, index):
    values = np.random.default_rng(0).random((12, 4))
    saved = pd.DataFrame(values, columns=list("ABCD"))
    saved.insert(0, "Wavelength (nm)", range(900, 924, 2))
    assert "--transpose" in notes(read(saved.to_csv(index=index)))
    frame = read("Scan 3\n" + saved.to_csv(index=index), transpose=True)
    assert frame[frame.attrs["row_names"]].tolist() == list("ABCD")
    assert frame.loc[:, "900":"922"].to_numpy().tolist() == values.T.tolist()


def test_a_transposed_file_may_hold_categories(read):
    frame = read(",A,B\noven,left,right\nx,1.5,2.5\ny,20,-3\n", transpose=True)
    assert_holds(frame, {"row": ["A", "B"], "oven": ["left", "right"], **XY})


def test_another_encoding_is_asked_for_by_its_flag(read):
    content = "温度、,y\n1,2\n".encode("shift_jis")
    with pytest.raises(ms.InputError, match="encoding="):
        read(content)
    assert list(read(content, encoding="shift_jis")) == ["温度、", "y"]
    for name in ("utf-8", "rot13", "unheard-of"):
        with pytest.raises(ms.InputError, match="encoding="):
            read(content, encoding=name)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("% Model: beam\n% made by me\n% x y z\n", ["x", "y", "z"]),
        ("% Model,beam.mph\n% Nodes,12\n% x,y,T (K)\n", ["x", "y", "T (K)"]),
        ("% Model: beam\n% x   y   T (K)\n", ["x", "y", "T (K)"]),
        ("a {K, in},b,y\n", ["a {K, in}", "b", "y"]),
        ("a,b,c\nm,kg,s\nDouble,Double,Double\nX,X,Y\n", ["a", "b", "c"]),
        ("a,b,c\nindependent,independent,dependent\n", ["a", "b", "c"]),
        ("a,b,c\n14n,14n,8n\n", ["a", "b", "c"]),
        ("% written by a script at night\n", ["c1", "c2", "c3"]),
        ("% fat,% water,y\n%,%,g\n", ["% fat", "% water", "y"]),
        ("a {K, in},b (m (dry), in),y\n", ["a {K, in}", "b (m (dry), in)", "y"]),
    ],
)
def test_percent_comments_and_nested_brackets(read, top, names):
    values = np.random.default_rng(0).random((12, 3)).round(3)
    between = "," if "," in top else " "
    frame = read(top + "\n".join(between.join(map(str, row)) for row in values))
    assert list(frame) == names
    np.testing.assert_array_equal(frame, values)


def test_a_second_header_may_hold_a_filler_under_the_lab_values(read):
    values = np.random.default_rng(0).random((20, 13)).round(3)
    lines = [[*(f"ch{j}" for j in range(12)), "fat"], [*range(900, 924, 2), 0], *values]
    text = "\n".join(",".join(map(str, line)) for line in lines)
    with pytest.raises(ms.InputError, match="header=1 or header=2"):
        read(text)
    np.testing.assert_array_equal(read(text, header=1), values)


@pytest.mark.parametrize(("step", "hinted"), [(2, True), (1, False)])
def test_an_unnamed_column_of_wavelengths_suggests_transposing(read, step, hinted):
    rows = (f"{900 + step * at},0.{at}1,0.{at}7,0.{at}3" for at in range(30))
    notes = read(",a,b,c\n" + "\n".join(rows)).attrs["notes"]
    assert any("--transpose" in note for note in notes) == hinted


def test_a_given_header_settles_a_short_line_of_wavelengths(read):
    values = np.random.default_rng(0).random((12, 4)).round(3)
    text = "y,V1,V2,V3\ny,900,910,920\n" + "\n".join(",".join(map(str, row)) for row in values)
    np.testing.assert_array_equal(read(text, header=1), values)


def test_a_line_that_numbers_the_columns_is_no_sample(read):
    values = (7 * np.random.default_rng(0).random((12, 5))).round(2)
    text = "a,b,c,d,e\n1,2,3,4,5\n" + "\n".join(",".join(map(str, row)) for row in values)
    with pytest.raises(ms.InputError, match="header=1 or header=2"):
        read(text)
    np.testing.assert_array_equal(read(text, header=1), values)
    assert len(read("a,b,c,d,e\n1,2,3,4,5\n" + "3,1,4,1,5\n2,7,1,8,2\n" * 3)) == 7


def test_words_for_below_the_limit_and_microsofts_nan(read):
    frame = read("x,y\nBDL,-1.#IND\nbloq,-nan(ind)\n0.5,2\n", detection_limits="zero")
    assert_holds(frame, {"x": [0, 0, 0.5], "y": [nan, nan, 2]})


@pytest.mark.parametrize("order", list(permutations(["pixel", "nm", "eV", "cm-1"], 3)))
@pytest.mark.parametrize("labelled", [True, False])
def test_no_line_of_axes_is_a_sample(read, order, labelled):
    nm = 900 + 12 * np.arange(20) + np.arange(20) ** 2 / 50
    axes = {"pixel": np.arange(20), "nm": nm, "eV": 1239.84 / nm, "cm-1": 1e7 / nm}
    values = np.random.default_rng(0).uniform(0.5, 1.5, (9, 20)).round(3)
    lines = [axes[name].round(3) for name in order] + list(values)
    saved = pd.DataFrame(lines, [*order, *"ABCDEFGHI"])
    frame = read(saved.to_csv(header=False, index=labelled))
    np.testing.assert_array_equal(frame.iloc[:, -20:], values)


def test_samples_that_all_rise_evenly_are_no_axes(read):
    values = np.outer(np.arange(3, 12), np.arange(5, 17)) / 8
    assert len(read(pd.DataFrame(values).add_prefix("day ").to_csv(index=False))) == 9


@pytest.mark.parametrize(
    "names",
    [
        ["gap (um)", "Maximum von Mises stress (MPa)", "Tip deflection (mm)"],
        ["Inlet volume flow rate (l/min)", "Pressure drop over the bed (Pa)", "eta"],
        ["x", "Temperature (degC), Point: (0.1, 0.2)", "Temperature (degC), Point: (0.3, 0.2)"],
        ["x", "solid.mises (N/m^2) @ t=0.5, p=2", "solid.disp (m) @ t=0.5, p=2"],
        ["freq (Hz)", "Magnitude of the reflection", "Phase (rad)"],
    ],
)
def test_comsol_names_may_overflow_their_columns(read, names):
    lines = [["% " + names[0], *names[1:]], *([i / 4, 7 - i, i * i + 0.5] for i in range(8))]
    text = "".join("".join(f"{cell!s:<24} " for cell in line) + "\n" for line in lines)
    assert list(read("% Model:              beam.mph\n% Nodes:              8\n" + text)) == names


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5%,20%\n2.5%,-3%\n",
        "x;y\n1,5 %;20 %\n2,5\u00a0%;-3 %\n",
        "Trial 3,March\n\nx,y\nw/w,w/w\n1.5%,20%\n2.5%,-3%\nChecked by Kim\n",
        "x y\n1.5% 20%\n2.5% -3%\n",
    ],
)
def test_per_cent_signs_in_every_cell_are_a_unit(read, text):
    assert_holds(frame := read(text), XY)
    assert frame.attrs["per_cent"] == ["x", "y"]


def test_per_cents_with_gaps_limits_and_a_second_file(read):
    frame = read("id,x\nA,3\nB,5%\nC,1\n", "id,y\nA,<1%\nB,n/a\nC,7%\n", detection_limits="half")
    assert_holds(frame[["x", "y"]], {"x": ["3", "5%", "1"], "y": [0.5, nan, 7]})
    assert frame.attrs["per_cent"] == ["y"]
    assert read("x,y\n5%,1\n7%,2\n", categorical="x")["x"].tolist() == ["5%", "7%"]
    assert list(read("10%,50%,90%\n1,4,8\n2,3,9\n")) == ["10%", "50%", "90%"]


@pytest.mark.parametrize(
    ("name", "cells", "hours"),
    [
        ("soak", ["1:30:00", "0:45:00", "2:00:36"], [1.5, 0.75, 2.01]),
        ("soak", ["1:30:00", "12:00:00", "36:15:00"], [1.5, 12, 36.25]),
        ("t", ["0 days 01:30:00", "NA", "2 days 00:00:00"], [1.5, nan, 48]),
        ("Hold time", ["0:15", "0:30", "1:00"], [0.25, 0.5, 1]),
        ("Time", ["08:15:00", "09:40:10", "13:05:00"], None),
        ("soak", ["0:30:00", "1:00:00", "8:00:00"], [0.5, 1, 8]),
        ("soak", ["8:00:00"], [8]),
        ("Scan time", ["08:15", "09:40", "13:05"], None),
        ("Start time", ["14:15:00", "09:40:00", "13:05:00"], None),
        ("dilution", ["1:50", "1:10", "1:20"], None),
    ],
)
def test_durations_are_hours_and_times_of_day_stay_text(read, name, cells, hours):
    frame = read(f"{name},y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    assert frame[name].tolist() == (pytest.approx(hours, nan_ok=True) if hours else cells)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("id,x,y\na,1.5,20\nb,2.5,-3\nTotal,4,17\n", "line 4"),
        ("id;x;y\na;1,5;20\nb;2,5;-3\n\nSumme:;2;17\nChecked by Kim\n", "line 5"),
        ("x,y\n1.5,20\n2.5,-3\nTOTAL,17\n", "line 4"),
        (
            "id,x,y\na,1.5,20\na Total,1.5,20\nb,2.5,-3\nb Total,2.5,-3\nGrand Total,4,17\n",
            "lines 3, 5, 6",
        ),
    ],
)
def test_totals_are_skipped_with_a_note(read, text, lines):
    assert_holds((frame := read(text))[["x", "y"]], XY)
    assert f"Skipped the totals on {lines}." in notes(frame)
    assert len(read(text.removesuffix("Checked by Kim\n"), footer=0)) > 2


def test_a_total_is_found_below_a_long_table_and_above_a_footer(read):
    rows = "".join(f"s{i},{i},{i % 5}\n" for i in range(3000))
    assert len(read(f"id,x,y\n{rows}Total,4498500,6000\nMean,1499.5,2\n", footer=1)) == 3000


def test_the_word_total_in_a_sample_is_no_sum(read):
    assert len(read("x,z,note\n1,10,\n3,30,\n2,20,total conversion\n")) == 3
    assert len(read("part,x\nfree,1\nbound,2\ntotal,3\nfree,2\nbound,2\ntotal,5\n")) == 6
