"""Try the exported page in Chromium, and the workbook in LibreOffice, on the 17 tables.

    MLPSELECT_BENCH_DATA=FOLDER python bench/exports.py [TABLE ...] [--models FOLDER]

The models are those of bench/compact.py. A gap is the largest difference from Python, over the
predictions and bounds of four test rows, in deviations of the output.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import mlpselect as ms
import suite
from compact import model_for, parser_for, report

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


def gap(found: np.ndarray, model: ms.Model, name: str) -> float:
    """`found` is rows x outputs x (prediction, lower, upper)."""
    data = suite.split(name, 0)
    X, deviations = data.X_test[:ROWS], data.Y_train.std(axis=0)
    expected = np.stack([model.predict(X), *model.interval(X)], axis=-1).reshape(found.shape)
    return float((abs(found - expected) / deviations[:, None]).max())


def rows_for(model: ms.Model, name: str) -> list[list[float]]:
    columns = [model.unnamed_columns.index(each) for each in model.input_names]
    return suite.split(name, 0).X_test[:ROWS, columns].tolist()


def processor_time(tab: Tab) -> float:
    metrics = tab.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def try_page(model: ms.Model, name: str, folder: Path, tab: Tab) -> dict[str, object]:
    model.export(path := folder / f"{name}.html")
    tab.open(path)
    tab.send("Performance.enable", timeDomain="threadTicks")
    redraws, began = [], processor_time(tab)
    for share in np.linspace(0.1, 0.9, MOVES):
        redraws.append(tab.run(MOVE.format(share=share)))
        tab.settle()
    until_exact, found = (processor_time(tab) - began) / MOVES, []
    tab.send("Performance.disable")
    for row in rows_for(model, name):
        tab.paste(row)
        found.append(tab.each(".output data", "Number(e.value)"))
    return {
        "page_MB": path.stat().st_size / 1e6,
        "page_gap": gap(np.reshape(found, (ROWS, -1, 3)), model, name),
        "redraw_ms": np.median(redraws),
        "exact_cpu_ms": 1000 * until_exact,
    }


def try_workbook(model: ms.Model, name: str, folder: Path) -> dict[str, object]:
    """Nothing, if the model is too large for one."""
    try:
        model.export(path := folder / f"{name}.xlsx")
    except ms.InputError:
        return {}
    size, inputs = path.stat().st_size / 1e6, len(model.input_names)
    fill_in(path, rows_for(model, name))
    recalculate(folder, [path.name])
    rows = values_in(folder / "done" / path.name, inputs + 3 * len(model.output_names))
    found = np.array([row[inputs:] for row in rows[2 : 2 + ROWS]], float).reshape(ROWS, -1, 3)
    return {"workbook_MB": size, "workbook_gap": gap(found, model, name)}


def measure(name: str, models: Path | None, folder: Path, tab: Tab) -> dict[str, object]:
    model = model_for(name, models)
    return {"table": name} | try_page(model, name, folder, tab) | try_workbook(model, name, folder)


if __name__ == "__main__":
    given = parser_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as place, browser(Path(place) / "chromium") as opened:
        report([measure(name, given.models, Path(place), opened) for name in given.tables])
