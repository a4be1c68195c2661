"""OPUS files and MATLAB data sets, and the way from numbered scans to an answer for each sample."""

import io
import struct
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
from click.testing import CliRunner

import mlpselect as ms
from mlpselect._cli import main
from mlpselect._transfer.samples import number_samples

AXIS = np.linspace(4000, 3000, 41)
ABSORBANCE, SINGLE_BEAM = 3 | 3 << 2 | 4 << 10, 3 | 1 << 2 | 1 << 10  # block types


def opus(*spectra, point_format=1):
    """A header, a directory, and for each (type, values) a block of parameters and one of data."""

    def parameter(key, value):
        kind, form = {int: (0, "<i"), float: (1, "<d"), bytes: (2, "4s")}[type(value)]
        packed = struct.pack(form, value)
        return struct.pack("<4s2h", key.encode(), kind, len(packed) // 2) + packed

    blocks = []
    for kind, values in spectra:
        y = np.asarray(values, "<f4")
        status = {"DPF": point_format, "NPT": len(y), "FXV": 4000.0, "LXV": 3000.0, "CSF": 1.0}
        status |= {"MNY": float(y.min()), "MXY": float(y.max()), "DXU": b"WN"}
        text = b"".join(parameter(*each) for each in status.items()) + b"END\0\0\0\0\0"
        blocks += [(kind | 1 << 4, text), (kind, y.tobytes())]
    start, directory = 24 + 12 * len(blocks), b""
    for kind, content in blocks:
        directory += struct.pack("<3i", kind, len(content) // 4, start)
        start += len(content)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622.0, 24, len(blocks), len(blocks))
    return header + directory + b"".join(content for _, content in blocks)


RAW, CORRECTED, BEAM = np.random.default_rng(0).uniform(size=(3, 41)).astype("f4")
TWO_VERSIONS = opus((ABSORBANCE, RAW), (ABSORBANCE, CORRECTED))


def test_an_opus_file_gives_the_finished_spectrum_that_was_saved_last(tmp_path):
    content = opus((ABSORBANCE, RAW), (ABSORBANCE, CORRECTED), (SINGLE_BEAM, BEAM))
    (tmp_path / "clay.0").write_bytes(content)
    for path in (tmp_path, tmp_path / "clay.0"):
        table = ms.read_table(path)
        assert list(table) == ["sample", *(f"{each:g}" for each in AXIS)]
        assert table.iloc[0].tolist() == ["clay.0", *CORRECTED]
        assert "saved last" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TWO_VERSIONS[:-8], "damaged OPUS file"),
        (TWO_VERSIONS[:-7], "damaged OPUS file"),
        (TWO_VERSIONS[:10], "damaged OPUS file"),
        (opus((SINGLE_BEAM, BEAM)), "holds 'Sample Spectrum'"),
        (opus((ABSORBANCE, RAW), point_format=2), "Export it from OPUS"),
    ],
    ids=["points lost", "cut in a point", "no header", "single beam", "integers"],
)
def test_an_opus_file_that_could_be_misread_is_refused(tmp_path, content, said):
    (tmp_path / "clay.0").write_bytes(TWO_VERSIONS)
    (tmp_path / "clay.1").write_bytes(content)
    with pytest.raises(ms.InputError, match=rf"clay\.1.*{said}"):
        ms.read_table(tmp_path)


def test_the_extra_is_named_if_it_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "brukeropus", None)
    (tmp_path / "clay.0").write_bytes(TWO_VERSIONS)
    with pytest.raises(ImportError, match=r"mlpselect\[opus\]"):
        ms.read_table(tmp_path)


@pytest.mark.parametrize(
    ("scans", "lab", "samples", "values"),
    [
        (["a.0", "a.1", "b.3", "c.0"], ["b", "a"], ["a", "a", "b"], [1, 1, 0]),
        (["101.0", "101.1", "102.0"], ["102", "101"], ["101", "101", "102"], [1, 1, 0]),
        (["a.1", "a.2"], ["a.2", "a.1", "a"], ["a.1", "a.2"], [1, 0]),
    ],
)
def test_a_numbered_scan_joins_its_sample_unless_it_has_a_row(
    tmp_path, scans, lab, samples, values
):
    (folder := tmp_path / "scans").mkdir()
    for name in scans:
        (folder / name).write_bytes(TWO_VERSIONS)
    pd.DataFrame({"sample_ID": lab, "C": range(len(lab))}).to_csv(tmp_path / "lab", index=False)
    table = ms.read_table(
        folder, join=tmp_path / "lab", on="sample=sample_ID" if "101" in lab else None
    )
    assert (table["sample"].tolist(), table["C"].tolist()) == (samples, values)
    assert any("'c.0'" in note for note in table.attrs["notes"]) == ("c.0" in scans)


def test_a_matlab_data_set_keeps_its_axis_and_names(tmp_path):
    def data_set(data, rows=(), columns=(), axis=(), included=()):
        def cells(first, second):
            found = np.full((2, 2), "", object)
            found[0, 0], found[1, 0] = np.array(first), np.array(second)
            return found

        fields = {"label": cells(rows, columns), "axisscale": cells((), axis)}
        return {"name": "corn", "data": data, "include": cells(included, ()), **fields}

    x, y = np.arange(9.0).reshape(3, 3) / 7, np.arange(6.0).reshape(3, 2)
    stored = {
        "m5": data_set(x, ["A", "B", "C10"], axis=[1100, 1102, 1104.5]),
        "mp5": data_set(x + 1, ["A", "B", "C10"], axis=[1100, 1102, 1104.5]),
        "lab": data_set(y, columns=["moisture", "oil"], included=[1, 3]),
    }
    scipy.io.savemat(tmp_path / "a.mat", stored)
    table, axis = ms.read_table(tmp_path / "a.mat"), ["1100", "1102", "1104.5"]
    assert list(table) == ["sample", *axis, *(f"mp5_{each}" for each in axis), "moisture", "oil"]
    assert table["sample"].tolist() == ["A", "B", "C10"]
    np.testing.assert_array_equal(table.iloc[:, 1:], np.hstack([x, x + 1, y]))
    assert "'lab', also the rows or columns that it marks as excluded" in table.attrs["notes"][0]


@pytest.fixture(scope="module")
def fitted():
    generator = np.random.default_rng(1)
    X = pd.DataFrame(generator.uniform(size=(30, 2)), columns=["a", "b"])
    y = (X["a"] + 2 * X["b"] + generator.normal(0, 0.1, 30)).rename("y")
    return ms.fit(X, y, ms.Polynomial(1))


NEW = pd.DataFrame(
    {"sample": ["q.0", "p.0", "q.1", "q.2"], "a": [0.4, 0.5, 0.5, 9.0], "b": 0.5}
).assign(site=["east", "west", "east", "east"], hour=["x", "y", "z", "x"])


@pytest.mark.parametrize("groups", ["sample", list("qpqq"), NEW["sample"]])
def test_a_samples_answer_is_the_mean_of_its_scans_and_no_surer(fitted, groups):
    scans, samples = fitted.predict_frame(NEW), fitted.predict_frame(NEW, groups=groups)
    q = scans.to_numpy(float)[[0, 2, 3]]
    assert samples.index.tolist() == ["q", "p"]
    assert list(samples) == [*scans, "scans", "y_spread"]
    expected = [*q[:, :3].mean(axis=0), q[2, 3], True, 3, q[:, 0].std(ddof=1)]
    np.testing.assert_allclose(samples.loc["q"].to_numpy(float), expected)
    np.testing.assert_allclose(samples.loc["p"].to_numpy(float), [*scans.loc[1], 1, np.nan])


@pytest.mark.parametrize(
    ("groups", "said"), [(["q", "p"], "each of the 4 rows"), (["q", None, "q", "p"], "row 2 names")]
)
def test_every_scan_needs_a_sample(fitted, groups, said):
    with pytest.raises(ms.InputError, match=said):
        fitted.predict_frame(NEW, groups=groups)


@pytest.mark.parametrize("column", [[], ["sample"]])
def test_the_command_copies_what_a_samples_scans_share(fitted, tmp_path, column):
    fitted.save(model := str(tmp_path / "model"))
    NEW.to_csv(new := str(tmp_path / "new.csv"), index=False)
    done = CliRunner().invoke(main, ["predict", model, new, "--groups", *column])
    answers = pd.read_csv(io.StringIO(done.stdout))
    assert answers[["sample", "site", "scans"]].to_numpy().tolist() == [
        ["q", "east", 3],
        ["p", "west", 1],
    ]
    np.testing.assert_allclose(answers["y"], fitted.predict_frame(NEW, groups="sample")["y"])
    assert "differ there: 'hour'" in done.stderr


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
def test_figures_count_samples_as_well_as_rows():
    generator = np.random.default_rng(2)
    x = generator.uniform(size=(20, 6))[[0, *range(19)]].repeat(3, axis=0)
    # s0 and s1 are alike, and share a fold.
    X = pd.DataFrame(x + generator.normal(0, 0.01, x.shape), [f"s{k // 3}" for k in range(60)])
    y = x.sum(axis=1) + generator.normal(0, 0.1, 20).repeat(3)
    result = ms.select(X[:45], y[:45], [ms.Polynomial(1)], test=(X[45:], y[45:]))
    counts = result.figures().set_index("set").loc[["cross-validation", "test"], ["n", "samples"]]
    assert counts.to_numpy().tolist() == [[45, 15], [15, 5]]
    assert result.model.score(X[45:], y[45:])["samples"].tolist() == [5]


@pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
def test_a_gap_in_one_channel_puts_no_spectrum_outside():
    generator, axis = np.random.default_rng(3), np.linspace(0, 1, 40)
    peaks = np.exp(-(((axis - np.linspace(0, 1, 6)[:, None]) / 0.1) ** 2))
    amounts = generator.uniform(size=(100, 6))
    amounts[:, 0] += amounts[:, 0] > 0.5  # none from 0.5 to 1.5
    amounts[-1] = [1, *[0.5] * 5]
    X = pd.DataFrame(amounts @ peaks + generator.normal(0, 1e-3, (100, 40))).add_prefix("nm")
    y = amounts[:, 1] + generator.normal(0, 0.01, 100)
    assert not ms.fit(X[:-1], y[:-1], ms.PLS(6), ranges="all").outside(X[-1:])[0]


def test_a_transfer_holds_out_a_samples_numbered_scans_together():
    x = np.random.default_rng(4).normal(size=(12, 5))
    X = pd.DataFrame(x, [f"s{k // 2}.{k % 2}" for k in range(12)])
    numbers = number_samples(X, x, None)
    assert (numbers[::2] == numbers[1::2]).all() and len(set(numbers)) == 6


def test_a_report_names_the_joined_file_without_its_folder(tmp_path):
    folder, x = tmp_path / "secret-client", np.arange(20.0)
    folder.mkdir()
    names = [f"S{k}" for k in range(20)]
    pd.DataFrame({"sample": names, "x": x}).to_csv(folder / "x.csv", index=False)
    pd.DataFrame({"sample": names, "y": x + np.sin(7 * x)}).to_csv(folder / "lab.csv", index=False)
    words = ["train", folder / "x.csv", "--join", folder / "lab.csv", "--targets", "y"]
    done = CliRunner().invoke(main, list(map(str, [*words, "--report", tmp_path / "r.html"])))
    assert done.exit_code == 0, done.output
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "lab.csv" in page and "secret-client" not in page
