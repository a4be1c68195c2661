"""Exported workbooks, filled in and then recalculated by LibreOffice."""

import warnings
import zipfile

import numpy as np
import openpyxl
import pytest
from openpyxl.formula.translate import Translator

import mlpselect as ms
from export.kinds import EVERY_STEP, assert_bounds_agree, assert_near, model, rows_for
from export.office import OFFICE, fill_in, recalculate, values_in
from varied_models import QUICK

needs_office = pytest.mark.skipif(OFFICE is None, reason="LibreOffice is not installed")
# Two LibreOffices that start at once can collide in the installation's cache, whatever the profile.
one_worker = pytest.mark.xdist_group("office")
ROWS = [0, 1, -4, -1]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """One run of LibreOffice for all, since it is slow to start."""
    folder = tmp_path_factory.mktemp("workbooks")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.TrainingRowsWarning)
        patch.setattr("mlpselect._export.workbook._ROWS", (5, 5))
        for name in EVERY_STEP:
            model(name).export(path := folder / f"{name}.xlsx", level=0.8, exact=True)
            fill_in(path, rows_for(name)[0].iloc[ROWS][list(model(name).input_names)].values)
        model("awkward").export(folder / "faults.xlsx")
        model("cased").export(folder / "cased.xlsx")
    fill_in(folder / "cased.xlsx", [[1002, kind, 0.04, 7, 4] for kind in ("CO", "Co", "co")])
    row = [1002, "Z\\ ", 0.04, 7, 4]
    fill_in(folder / "faults.xlsx", [row, ["n/a", *row[1:]], [1002, "*", *row[2:]]])
    book = openpyxl.load_workbook(folder / "faults.xlsx")
    for cell in book["Predict"][3]:
        copy = book["Predict"].cell(7, cell.column, cell.value)
        if cell.data_type == "f":
            copy.value = Translator(cell.value, cell.coordinate).translate_formula(copy.coordinate)
    book.save(folder / "faults.xlsx")
    recalculate(folder, [f"{name}.xlsx" for name in [*EVERY_STEP, "faults", "cased"]])
    return folder / "done"


@needs_office
@one_worker
@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY_STEP)
def test_a_recalculated_workbook_agrees_with_python(name, done):
    fitted, X = model(name), rows_for(name)[0].iloc[ROWS]
    p, d = len(fitted.input_names), len(fitted.output_names)
    _, example, *rows = values_in(done / f"{name}.xlsx", p + 3 * d + 2)
    assert example[-1] == "inside"
    results = np.array([row[p:-1] for row in rows], dtype=float)
    assert_near(name, results[:, 0:-1:3], fitted.predict(X))
    assert_bounds_agree(name, X, [results[:, 1:-1:3], results[:, 2:-1:3]], 0.8)
    np.testing.assert_allclose(results[:, -1], fitted.distance(X), rtol=1e-6)
    assert [row[-1] == "outside" for row in rows] == fitted.outside(X).tolist()


@needs_office
@one_worker
@pytest.mark.slow
def test_names_stay_text_bad_rows_say_so_and_a_row_can_be_copied_down(done):
    fitted = model("awkward")
    header, _, good, *bad, empty, copied = values_in(done / "faults.xlsx", 13)
    frame = fitted.predict_frame(
        dict(zip(header, [[1002], ["z\\"], [0.04], [7], [4]], strict=False))
    )
    assert header == (*fitted.input_names, *frame.columns)
    assert good[5:12] == pytest.approx(tuple(frame.iloc[0, :7]))
    assert copied == good
    assert [row[-1] for row in bad] == ["check the inputs"] * 2
    assert not any([*bad[0][5:-1], *bad[1][5:-1], *empty])


@needs_office
@one_worker
@pytest.mark.slow
def test_levels_that_differ_in_case_are_told_apart(done):
    header, _, *good, unclear, _ = values_in(done / "cased.xlsx", 13)
    for row in good:
        X = {name: [value] for name, value in zip(header[:5], row, strict=False)}
        assert row[5] == pytest.approx(model("cased").predict(X)[0, 0])
    assert unclear[-1] == "check the inputs"


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("name", EVERY_STEP)
def test_a_workbook_shows_its_values_before_anything_recalculates_it(name, tmp_path, monkeypatch):
    monkeypatch.setattr("mlpselect._export.workbook._ROWS", (2, 2))
    fitted = model(name)
    fitted.export(tmp_path / "m.xlsx", exact=True)
    p, d = len(fitted.input_names), len(fitted.output_names)
    _, example, *others = values_in(tmp_path / "m.xlsx", p + 3 * d + 2)
    X, results = dict(zip(fitted.input_names, example, strict=False)), np.array([example[p:-1]])
    assert_near(name, results[:, 0:-1:3], fitted.predict(X))
    assert_bounds_agree(name, X, [results[:, 1:-1:3], results[:, 2:-1:3]], 0.95)
    assert example[-2:] == (pytest.approx(fitted.distance(X)[0]), "inside")
    assert not any(map(any, others))
    assert openpyxl.load_workbook(tmp_path / "m.xlsx")["Predict"].cell(2, p + 1).data_type == "f"


@pytest.mark.usefixtures("quiet")
def test_a_workbook_has_only_plain_formulas_and_keeps_odd_characters(tmp_path):
    x = np.random.default_rng(0).normal(size=30)
    fitted = ms.fit({"a\x1b_x0041_": x}, {"=b": x + np.sin(9 * x)}, 0, threads=1)
    fitted.export(tmp_path / "m.xlsx")
    with zipfile.ZipFile(tmp_path / "m.xlsx") as file:
        assert not [name for name in file.namelist() if "vba" in name or "external" in name]
        text = "".join(file.read(name).decode() for name in file.namelist())
    assert "a_x001B__x005F_x0041_" in text
    assert "<f>b<" not in text
    assert "_xlfn" not in text


@pytest.mark.usefixtures("quiet")
def test_an_exact_model_that_is_too_large_is_pointed_to_compact(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    fitted = ms.fit(x, np.sin(x @ np.arange(16).reshape(2, 8) / 9), ms.GaussianProcess(), **QUICK)
    with pytest.raises(ms.InputError, match=r"too large for a workbook.*cells.*model\.compact\(\)"):
        fitted.export(tmp_path / "m.xlsx", exact=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", ["_MOST_NUMBERS", "_LONGEST_FORMULA"])
def test_the_other_limits_refuse_too(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(f"mlpselect._export.workbook.{limit}", 50)
    with pytest.raises(ms.InputError, match=r"the limit is 50\..*model\.compact\(\)"):
        model("linear").export(tmp_path / "m.xlsx")
