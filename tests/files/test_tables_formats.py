"""Files with typed cells, as the usual libraries write them."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xlwt

import mlpselect as ms


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_formulas_never_calculated_are_refused_where_they_are_used(tmp_path, engine):
    x = np.random.default_rng(0).random(40)
    formulas = [f"=A{row}*2" for row in range(2, 42)]
    saved = pd.DataFrame({"x": x, "f": formulas, "y": x + np.sin(99 * x) / 9})
    saved.to_excel(tmp_path / "a.xlsx", index=False, engine=engine)
    frame = ms.read_table(tmp_path / "a.xlsx")
    assert "B2, B3" in frame.attrs["notes"][0]
    for inputs, target, options in [
        ("f", "y", {}),
        ("x", "f", {}),
        ("f", "y", {"categorical": "f"}),
    ]:
        with pytest.raises(ms.InputError, match=r"'f'.*never calculated.*recalculate"):
            ms.select(frame[[inputs]], frame[target], [0], **options)
    assert frame["x"].tolist() == pytest.approx(x)


def test_an_array_formula_is_uncalculated_in_its_whole_range(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"x": [1, 4, 2], "f": 0, "g": 0, "y": 0}).to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_array_formula("B2:C4", "{=A2:A4*{2,3}}")
    frame = ms.read_table(tmp_path / "a.xlsx")
    assert (frame[["f", "g"]] == "#UNCALCULATED!").all(axis=None)
    assert frame[["x", "y"]].to_numpy().tolist() == [[1, 0], [4, 0], [2, 0]]


def test_saved_results_are_read_even_if_one_is_zero(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"x": [0, 4], "f": [0, 0]}).to_excel(writer, index=False)
        for row, value in [(2, 0), (3, 8)]:
            writer.sheets["Sheet1"].write_formula(f"B{row}", f"=A{row}*2", None, value)
    assert ms.read_table(tmp_path / "a.xlsx")["f"].tolist() == [0, 8]


def test_a_merged_cell_fills_its_range(tmp_path):
    saved = pd.DataFrame({"oven": [180.0] * 3 + [220] * 3, "run": [1.0, 2, 3] * 2, "y": 0.5})
    saved.set_index(["oven", "run"]).to_excel(tmp_path / "a.xlsx")
    frame = ms.read_table(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(frame, saved)
    assert "2 ranges of merged cells" in frame.attrs["notes"][0]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_typed_number_is_not_parsed_again(tmp_path, decimal):
    pd.DataFrame({"x": [1.234, "1.234,5"], "y": [1, 2]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert ms.read_table(tmp_path / "a.xlsx", decimal=decimal)["x"].tolist() == [1.234, 1234.5]


def test_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    sheet.write_merge(0, 0, 0, 2, "Trial 3")
    sheet.write_merge(2, 3, 1, 1, 1.234)
    for row, column, value in [(1, 0, "day"), (1, 1, "x"), (1, 2, 850), (2, 2, 0.5), (3, 2, 0.7)]:
        sheet.write(row, column, value)
    for row in (2, 3):
        sheet.write(row, 0, datetime.date(2024, 1, row), xlwt.easyxf(num_format_str="D-MMM-YY"))
    book.save(tmp_path / "a.xls")
    assert ms.read_table(tmp_path / "a.xls", header=2).to_dict("list") == {
        "day": ["2024-01-02", "2024-01-03"],
        "x": [1.234, 1.234],
        "850": [0.5, 0.7],
    }


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    saved = pd.DataFrame(
        {"id": ["A", "B"], "x": [1.234, -99], "c": pd.Categorical(["1.1", "1.10"])}
    )
    saved.set_index("id").to_parquet(tmp_path / "a")
    frame = ms.read_table(tmp_path / "a", missing=-99)
    pd.testing.assert_frame_equal(frame, saved.assign(x=[1.234, np.nan]))


def test_arff(tmp_path):
    (tmp_path / "a").write_text(
        "% About\n@RELATION r\n@attribute 'dry mass' integer\n@attribute c{1,2}\n"
        "@attribute day date 'yyyy-MM-dd'\n@data\n1.5, 2, 2024-01-02\n% gap\n?,1,2024-01-03\n"
    )
    expected = {
        "dry mass": [1.5, np.nan],
        "c": pd.Categorical(["2", "1"]),
        "day": ["2024-01-02", "2024-01-03"],
    }
    pd.testing.assert_frame_equal(ms.read_table(tmp_path / "a"), pd.DataFrame(expected))


@pytest.mark.parametrize("transpose", [False, True])
def test_matlab(tmp_path, transpose):
    X, names = np.arange(6.0).reshape(3, 2) / 7, np.array(["A", "B", "C"], dtype=object)
    stored = {"X": X.T if transpose else X, "lab": {"y": [4, 5, 6], "id": names}, "nm": [850, 852]}
    scipy.io.savemat(tmp_path / "a.mat", stored)
    frame = ms.read_table(tmp_path / "a.mat", transpose=transpose)
    expected = {"X_1": X[:, 0], "X_2": X[:, 1], "lab.y": [4.0, 5, 6], "lab.id": list("ABC")}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))
    assert "not 'nm'" in frame.attrs["notes"][0]
    assert list(ms.read_table(tmp_path / "a.mat", sheet="nm")) == ["nm"]


def test_typed_durations_are_hours(tmp_path):
    spans = [datetime.timedelta(minutes=minutes) for minutes in (15, 90, 600)]
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("data")
    new.active.append(["age"])
    sheet.write(0, 0, "age")
    for row, span in enumerate(spans, 1):
        new.active.append([span])
        sheet.write(row, 0, span.seconds / 86400, xlwt.easyxf(num_format_str="[h]:mm"))
    new.save(tmp_path / "a.xlsx")
    old.save(tmp_path / "a.xls")
    pd.DataFrame({"age": spans}).to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert ms.read_table(path)["age"].tolist() == [0.25, 1.5, 10], path


def test_a_strict_workbook(tmp_path):
    saved = pd.DataFrame({"lot": ["a", "b"], "x": [1.5, 7]})
    saved.to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as usual, zipfile.ZipFile(tmp_path / "b", "w") as to:
        for name in usual.namelist():
            xml = usual.read(name).decode().replace("<workbook ", '<workbook conformance="strict" ')
            for part in ("spreadsheetml", "officeDocument", "drawingml"):
                xml = xml.replace(
                    f"schemas.openxmlformats.org/{part}/2006", f"purl.oclc.org/ooxml/{part}"
                )
            to.writestr(name, xml)
    pd.testing.assert_frame_equal(ms.read_table(tmp_path / "b"), saved)


def test_a_parquet_index_that_shares_a_columns_name(tmp_path):
    saved = pd.DataFrame({"lot": ["a", "b"], "day": [3.0, 4], "row": [1.5, 7]})
    for frame, names in [
        (saved.set_index(["lot", "day"], drop=False), ["lot", "day", "row"]),
        (saved.set_axis(pd.Index(["p", "q"], name="lot")), ["lot_index", "lot", "day", "row"]),
        (saved.set_axis(["p", "q"]), ["row_index", "lot", "day", "row"]),
    ]:
        frame.to_parquet(tmp_path / "a")
        assert list(ms.read_table(tmp_path / "a")) == names


def test_parquet_checksums_are_verified(tmp_path):
    path = tmp_path / "a"
    pd.DataFrame({"x": [1.5, 7, 3]}).to_parquet(path, compression=None, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(np.float64(3).tobytes(), np.float64(4).tobytes()))
    with pytest.raises(ms.InputError, match=r"damaged Parquet.*checksum"):
        ms.read_table(path)


ARFF = (
    "@relation r\n@attribute\tgröße\treal [0,9]\n@attribute note string\n"
    "@attribute 'the oven' {'à gauche', droite}\n@data\n"
)


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,'l\\'été, 5%',droite\n0,?,'à gauche'",
        '1.5\t"l\'été, 5%"\tdroite % late\n0 ? "à gauche"',
        "{0 1.5, 1 'l\\'été, 5%', 2 droite}\n{1 ?}",
        "1.5 , 'l\\'été, 5%' , droite \n\n0,,'à gauche'",
    ],
)
def test_arff_rows_may_be_sparse_or_divided_by_tabs(tmp_path, rows):
    (tmp_path / "a").write_text(ARFF + rows, "utf-8")
    levels = pd.Categorical(["droite", "à gauche"])
    expected = {"größe": [1.5, 0], "note": ["l'été, 5%", np.nan], "the oven": levels}
    pd.testing.assert_frame_equal(ms.read_table(tmp_path / "a"), pd.DataFrame(expected))


@pytest.mark.parametrize("row", ["1,a", "x,a,droite", "1,a,haut", "1,'a,droite", "{3 1}", "{0}"])
def test_a_bad_arff_row_is_named(tmp_path, row):
    (tmp_path / "a").write_text(ARFF + row, "utf-8")
    with pytest.raises(ms.InputError, match="line 6 is not valid ARFF"):
        ms.read_table(tmp_path / "a")


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"X": np.ones((3, 2))})
    doubles, no_such_type = (np.array([kind, 48], "u4").tobytes() for kind in (9, 8))
    path.write_bytes(path.read_bytes().replace(doubles, no_such_type))
    with pytest.raises(ms.InputError, match="damaged MATLAB file"):
        ms.read_table(path)
