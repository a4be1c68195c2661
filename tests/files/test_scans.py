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
        ("1100A00Js999999999", "more than 1,000,000 points"),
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


def short(data, count, title="a", factor="##YFACTOR=1"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=5.00\n{factor}\n##FIRST X=500\n##Last_X={499 + count}\n"
        f"##N-POINTS={count}\n##XY DATA= (X++(Y..Y))\n{data}\n##END=\n"
    )


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ("500C1KS1\n511E3", list(range(31, 55, 2))),
        ("500b5T@S0G", [-25, -25, *[0] * 10, 7]),
        ("500 4U 9", [4, 4, 4, 9]),
        ("500DJJB0j\n504A9TE", [4, 5, 6, 20, 19, 19, 5]),
        ("500DJC\n503CK\n504E", [4, 5, 3, 3, 5]),
        ("500E5E6", [55, 56]),
        ("500+3-4+5", [3, -4, 5]),
        ("500 1.5E+1,2e-1\n502 3E2 4", [15, 0.2, 300, 4]),
    ],
)
def test_every_form_of_compression_may_be_mixed(tmp_path, data, values):
    (tmp_path / "a.jdx").write_text(short(data, len(values)))
    assert ms.read_table(tmp_path / "a.jdx").iloc[0, 1:].tolist() == values


@pytest.mark.parametrize("label", ["##Y FACTOR=0.5", "##y_factor = 0,5", " ##Y-Factor=5E-1"])
def test_a_label_may_be_spelt_in_any_way_that_the_standard_allows(tmp_path, label):
    (tmp_path / "a.jdx").write_text(short("500 2 6", 2, factor=label))
    assert ms.read_table(tmp_path / "a.jdx").iloc[0, 1:].to_dict() == {"500": 1, "501": 3}


def write_blocks(folder, titles):
    for name in ("oak", "elm"):
        blocks = (short(f"500 {at} 7", 2, title) for at, title in enumerate(titles))
        (folder / f"{name}.jdx").write_text("##TITLE=all\n" + "".join(blocks) + "##END=\n")


@pytest.mark.parametrize(
    "titles",
    [
        ["Dark", "Sample", "Reference"],
        ["Run 4: dark spectrum", "Run 4: processed spectrum", "Run 4: white reference"],
        ["bark_background", "bark"],
    ],
)
def test_dark_and_reference_blocks_are_no_samples(tmp_path, titles):
    write_blocks(tmp_path, titles)
    table = ms.read_table(tmp_path)
    assert table[["sample", "500"]].to_numpy().tolist() == [["elm", 1], ["oak", 1]]
    assert repr(titles[0]) in table.attrs["notes"][0]
    assert ms.read_table(tmp_path / "oak.jdx")["500"].tolist() == [1]
    assert len(ms.read_table(tmp_path / "oak.jdx", sheet="all")) == len(titles)


def test_samples_may_be_dark_or_be_references(tmp_path):
    write_blocks(tmp_path, titles := ["cocoa dark", "white rum", "reference 12", "milk"])
    assert ms.read_table(tmp_path / "oak.jdx")["sample"].tolist() == titles


def test_unknown_roles_in_every_file_need_a_choice(tmp_path):
    write_blocks(tmp_path, ["Dunkel", "Probe"])
    with pytest.raises(ms.InputError, match=r"'Dunkel', 'Probe'.*sheet="):
        ms.read_table(tmp_path)
    assert ms.read_table(tmp_path, sheet="probe")["sample"].tolist() == ["elm", "oak"]


def test_a_file_of_the_dark_current_is_no_sample(tmp_path):
    write_scans(tmp_path, names=["dark", "s1", "white_ref"])
    assert ms.read_table(tmp_path)["sample"].tolist() == ["s1"]


@pytest.mark.parametrize(
    ("name", "start", "said"),
    [
        ("clay.1", b"Spectral Data File\r\n\0", "OMNIC.*JCAMP"),
        ("clay.SPC", b"\0K", "SPC.*JCAMP"),
        ("clay.nir", b"\1\0", "FOSS.*JCAMP"),
        ("clay.1", b"\0K", "JCAMP"),
    ],
)
def test_an_instruments_own_file_is_to_be_exported(tmp_path, name, start, said):
    (tmp_path / name).write_bytes(start + np.random.default_rng(0).bytes(999))
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(ms.InputError, match=said):
            ms.read_table(path)
