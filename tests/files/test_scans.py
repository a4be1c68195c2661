"""Folders of scans and JCAMP-DX files give the table that the same spectra would."""

import numpy as np
import pytest

import mlpselect as ms

WAVELENGTHS = np.arange(1100, 1160, 2.0)
SPECTRA = np.random.default_rng(0).uniform(0.1, 0.9, (3, 30)).round(5)
NAMES = ["s1", "s2", "s10"]
COLUMNS = [f"{each:g}" for each in WAVELENGTHS]


def write_scans(folder, top="", between=",", ending=".csv", mark=".", names=NAMES):
    for name, values in zip(names, SPECTRA, strict=True):
        lines = [f"{x}{between}{y}" for x, y in zip(WAVELENGTHS, values, strict=True)]
        (folder / f"{name}{ending}").write_text(top + "\n".join(lines).replace(".", mark))


def block(title, values, data=None, more=""):
    counts = np.round(values * 1e5).astype(int)
    plain = (f"{WAVELENGTHS[i]:g} " + " ".join(map(str, counts[i : i + 10])) for i in (0, 10, 20))
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24 $$ a comment\n##XUNITS=NANOMETERS\n##YUNITS=ABSORBANCE\n"
        f"{more}##XFACTOR=1\n##YFACTOR=0.00001\n##FIRSTX=1100\n##LASTX=1158\n##NPOINTS=30\n"
        "##XYDATA=(X++(Y..Y))\n" + (data or "\n".join(plain)) + "\n##END=\n"
    )


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"top": "wavelength,absorbance\n"},
        {"between": ", ", "top": "NPOINTS,30\n1,5\nXYDATA\n"},
        {"between": "\t", "ending": ".dpt"},
        {"between": ";", "mark": ",", "top": "nm;A\n"},
        {"between": "  ", "ending": ".txt", "top": "Instrument: NIR\nOperator: night shift\n\n"},
    ],
)
def test_a_folder_gives_a_row_for_each_scan(tmp_path, style):
    write_scans(tmp_path, **style)
    table = ms.read_table(tmp_path)
    assert list(table) == ["sample", *COLUMNS]
    assert list(table["sample"]) == NAMES
    np.testing.assert_array_equal(table[COLUMNS], SPECTRA)


def test_reference_values_in_the_folder_are_passed_over_and_join_by_name(tmp_path):
    write_scans(tmp_path, names=["007", "08", "9"])
    (tmp_path / "lab.csv").write_text("sample,oil,fat\n9,3,1\n007,1,1\n08,2,1\n")
    (tmp_path / "README.txt").write_text("Scans of maize, by the day shift.\nSee lab.csv, too.\n")
    table = ms.read_table(tmp_path, join=tmp_path / "lab.csv")
    assert dict(zip(table["sample"], table["oil"], strict=True)) == {"007": 1, "08": 2, "9": 3}
    assert "'lab.csv', 'README.txt'" in table.attrs["notes"][0]


def test_a_scan_that_runs_backwards_is_turned(tmp_path):
    write_scans(tmp_path)
    path = tmp_path / "s2.csv"
    path.write_text("\n".join(path.read_text().splitlines()[::-1]))
    np.testing.assert_array_equal(ms.read_table(tmp_path)[COLUMNS], SPECTRA)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1120.0,", "1121.0,", "not at the same wavelengths: 's2'"),
        (f"1120.0,{SPECTRA[1, 10]}\n", "", "'s2' has 29 points"),
        (f"{SPECTRA[1, 10]}", "overflow", "s2.csv.*point 11 .*'overflow'"),
    ],
)
def test_a_faulty_scan_is_named(tmp_path, old, new, message):
    write_scans(tmp_path)
    path = tmp_path / "s2.csv"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ms.InputError, match=message):
        ms.read_table(tmp_path)


def test_jcamp_files_in_a_folder_are_named_after_the_files(tmp_path):
    for name, values in zip(NAMES, SPECTRA, strict=True):
        (tmp_path / f"{name}.JDX").write_text(block("untitled", values), newline="\r\n")
    table = ms.read_table(tmp_path)
    assert list(table["sample"]) == NAMES
    np.testing.assert_allclose(table[COLUMNS], SPECTRA)


def test_the_blocks_of_one_jcamp_file_bring_their_titles_and_concentrations(tmp_path):
    blocks = (
        block(f"00{i}", values, more=f"##CONCENTRATIONS=(NCU)\n(Oil, 3.{i}, %)\n")
        for i, values in enumerate(SPECTRA)
    )
    top = "##TITLE=All\n##JCAMP-DX=4.24\n##DATA TYPE=LINK\n##BLOCKS=3\n"
    (tmp_path / "all.dx").write_text(top + "".join(blocks) + "##END=\n")
    table = ms.read_table(tmp_path / "all.dx")
    assert list(table["sample"]) == ["000", "001", "002"]
    assert list(table["Oil"]) == [3.0, 3.1, 3.2]
    np.testing.assert_allclose(table[COLUMNS], SPECTRA)


def test_compressed_values_are_decoded(tmp_path):
    # 100, then 8 steps of +1 and 8 of -2; the second line repeats 92 as a check.
    (tmp_path / "a.jdx").write_text(block("a", SPECTRA[0], "1100A00JZkZ\n1132I2%ZLW"))
    expected = np.cumsum([100] + [1] * 8 + [-2] * 8 + [0] * 8 + [3] * 5) * 1e-5
    np.testing.assert_allclose(ms.read_table(tmp_path / "a.jdx")[COLUMNS].iloc[0], expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("1100A00JZkZ\n1132I3%ZLW", "check value"),
        ("1100 1 2 3", "3 values, not 30"),
        ("1100 1 ? 3", "cannot be decoded"),
        ("1100A00JZA10", "mix differences"),
    ],
)
def test_a_damaged_jcamp_file_is_refused(tmp_path, data, message):
    (tmp_path / "a.jdx").write_text(block("a", SPECTRA[0], data))
    with pytest.raises(ms.InputError, match=f"a.jdx.*{message}"):
        ms.read_table(tmp_path / "a.jdx")


def test_absorbance_is_not_mixed_with_transmittance(tmp_path):
    (tmp_path / "a.jdx").write_text(block("a", SPECTRA[0]))
    (tmp_path / "b.jdx").write_text(block("b", SPECTRA[1]).replace("ABSORBANCE", "TRANSMITTANCE"))
    with pytest.raises(ms.InputError, match="'b' is in transmittance"):
        ms.read_table(tmp_path)
