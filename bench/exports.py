"""Export ``train``'s model of public tables with the defaults, and try each form.

    MLPSELECT_BENCH_DATA=FOLDER python bench/exports.py [TABLE ...] [--models FOLDER] [--run]

The models are those of bench/compact.py. The ONNX file is compared with the model on the test rows.
``--run`` also tries the page in Chromium, and the workbook in LibreOffice. A gap is then the
largest difference from ONNX, over the predictions and bounds of four rows, in output deviations.
"""

import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime

import mlpselect as ms
from compact import model_for, parser_for, report, split

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from export.browser import Tab, browser
from export.office import fill_in, recalculate, values_in

ROWS, MOVES = 4, 9
# The milliseconds until every curve in view has moved and the page is laid out again.
MOVE = """{{
  const slider = document.querySelector("[type=range]"), began = performance.now();
  slider.value = Number(slider.min) + {share} * (slider.max - slider.min);
  slider.dispatchEvent(new Event("input"));
  document.body.getBoundingClientRect();
  performance.now() - began;
}}"""


def try_onnx(model: ms.Model, name: str, folder: Path) -> tuple[dict[str, object], np.ndarray]:
    """Its figures, and rows x outputs x (prediction, lower, upper)."""
    data, began = split(name), time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.export(path := folder / f"{name}.onnx", intervals=True)
    seconds, y = time.process_time() - began, np.asarray(data.Y_test, float)
    stated = re.search(r"([\d.]+)%", str(caught[0].message) if caught else "0%")
    session = onnxruntime.InferenceSession(path)
    found = np.stack(session.run(["Y", "lower", "upper"], {"X": rows_for(model, name)}), axis=-1)
    own = np.stack([model.predict(data.X_test), *model.interval(data.X_test)], axis=-1)
    before, after, apart = (
        np.nanmean(errors**2, axis=0)
        for errors in (own[..., 0] - y, found[..., 0] - y, found[..., 0] - own[..., 0])
    )
    covered = [((e[..., 1] <= y) & (y <= e[..., 2]))[~np.isnan(y)].mean() for e in (own, found)]
    model.export(source := folder / f"{name}.c", intervals=True)
    return {
        "stated_loss": float(stated[1]) / 100,
        "loss": np.sqrt(1 + apart / before).max() - 1,  # the rise, if the gaps were independent
        "worst_rise": np.sqrt(after / before).max() - 1,
        "width_ratio": np.median(np.diff(found)[..., 1] / np.diff(own)[..., 1]),
        "coverage_before": covered[0],
        "coverage_after": covered[1],
        "seconds": seconds,
        "C_MB": source.stat().st_size / 1e6,
    }, found


def gap(found: np.ndarray, expected: np.ndarray, name: str) -> float:
    deviations = np.nanstd(np.asarray(split(name).Y_train, float), axis=0)
    return float((abs(found - expected[:ROWS]) / deviations[:, None]).max())


def rows_for(model: ms.Model, name: str) -> np.ndarray:
    X = split(name).X_test
    columns = [list(model.unnamed_columns or X.columns).index(each) for each in model.input_names]
    return np.ascontiguousarray(np.asarray(X, float)[:, columns])


def processor_time(tab: Tab) -> float:
    metrics = tab.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def try_page(
    model: ms.Model, name: str, folder: Path, tab: Tab, expected: np.ndarray
) -> dict[str, object]:
    model.export(path := folder / f"{name}.html")
    tab.open(path)
    tab.send("Performance.enable", timeDomain="threadTicks")
    redraws, began = [], processor_time(tab)
    for share in np.linspace(0.1, 0.9, MOVES):
        redraws.append(tab.run(MOVE.format(share=share)))
        tab.settle()
    until_exact, found = (processor_time(tab) - began) / MOVES, []
    tab.send("Performance.disable")
    for row in rows_for(model, name)[:ROWS].tolist():
        tab.paste(row)
        found.append(tab.each(".output data", "Number(e.value)"))
    return {
        "page_MB": path.stat().st_size / 1e6,
        "page_gap": gap(np.reshape(found, (ROWS, -1, 3)), expected, name),
        "redraw_ms": np.median(redraws),
        "exact_cpu_ms": 1000 * until_exact,
    }


def try_workbook(
    model: ms.Model, name: str, folder: Path, expected: np.ndarray
) -> dict[str, object]:
    model.export(path := folder / f"{name}.xlsx")
    size, inputs = path.stat().st_size / 1e6, len(model.input_names)
    fill_in(path, rows_for(model, name)[:ROWS].tolist())
    recalculate(folder, [path.name])
    rows = values_in(folder / "done" / path.name, inputs + 3 * len(model.output_names))
    found = np.array([row[inputs:] for row in rows[2 : 2 + ROWS]], float).reshape(ROWS, -1, 3)
    return {"workbook_MB": size, "workbook_gap": gap(found, expected, name)}


def measure(name: str, models: Path | None, folder: Path, tab: Tab | None) -> dict[str, object]:
    model, row = model_for(name, models), {"table": name}
    try:
        figures, expected = try_onnx(model, name, folder)
        row |= figures
        if tab:
            row |= try_page(model, name, folder, tab, expected)
            row |= try_workbook(model, name, folder, expected)
    except ms.InputError as error:
        print(f"{name}: {error}")
    return row


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--run", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as place, browser(Path(place) / "chromium") as opened:
        tab = opened if given.run else None
        report([measure(name, given.models, Path(place), tab) for name in given.tables])
