import datetime
import sys

import openpyxl
import pytest

from mlpselect import InputError
from mlpselect._files import reading
from mlpselect._files.tables import read_table


@pytest.fixture
def save(tmp_path):
    def save_sheets(**sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save_sheets


def test_the_only_filled_sheet_is_read_with_its_row_numbers(save):
    rows = [
        ["Trial 3"],
        [],
        [None, "id", "day", 850, 852, "fat\n(%)"],
        [None, "007", datetime.date(2024, 1, 31), 0.1, 1.234, "22.5"],
        [None, "010", datetime.date(2024, 2, 1), 1e-30, 2.345, 8],
    ]
    frame = read_table(save(data=rows))
    assert frame.to_dict("list") == {
        "id": ["007", "010"],
        "day": ["2024-01-31", "2024-02-01"],
        "850": [0.1, 1e-30],
        "852": [1.234, 2.345],
        "fat (%)": [22.5, 8.0],
    }
    assert frame.attrs["lines"] == (4, 5)


def test_the_decimal_mark_applies_to_text_cells_only(save):
    path = save(data=[["x", "y"], [1.234, "2,5"]])
    assert read_table(path, decimal=",").to_dict("list") == {"x": [1.234], "y": [2.5]}


def test_two_filled_sheets_need_a_choice(save):
    path = save(March=[["x"], [1]], April=[["x"], [2]])
    with pytest.raises(InputError, match=r"'March', 'April'.*sheet="):
        read_table(path)
    with pytest.raises(InputError, match=r"no sheet 'May'.*'March'"):
        read_table(path, sheet="May")
    assert [read_table(path, sheet=sheet)["x"][0] for sheet in ("april", 2, "3")] == [2, 1, 2]


def test_a_damaged_workbook_is_refused(save):
    path = save(data=[["x"], [1]])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged workbook"):
        read_table(path)


def test_the_size_limit_applies_after_unpacking(save, monkeypatch):
    path = save(data=[["x"], [1]])
    monkeypatch.setattr(reading, "MAX_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(path)


def test_a_missing_extra_names_the_command_that_installs_it(save, monkeypatch):
    path = save(data=[["x"], [1]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r'pip install "mlpselect\[excel\]"'):
        read_table(path)


def test_hidden_sheets_and_those_without_numbers_are_passed_over_with_a_note(save):
    path = save(about=[["Made by Kim"]], old=[["x"], [1]], new=[["x"], [2]])
    book = openpyxl.load_workbook(path)
    book["old"].sheet_state = "hidden"
    book.save(path)
    frame = read_table(path)
    assert frame["x"].tolist() == [2]
    assert "Read the sheet 'new', and not 'about', 'old'" in frame.attrs["notes"][0]
