"""Every public function, method and command, on made-up tables that grow tenfold in each way.

    python bench/breadth.py [PATTERN] [--tables small larger larger:rows ...] [--commit b2fe74c]

PATTERN is a regular expression for the calls' names. A cell gives the CPU milliseconds on one
thread, without imports, and the megabytes that the call adds at its peak, if they are many. Methods
are those of `train`'s result, and are asked about as many new rows as the table has. A dash
marks a call that refuses the table. It needs Linux.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import pickle
import pkgutil
import re
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mlpselect as ms
from against_release import built, output_of

SIZES = {
    "small": {"rows": 50, "inputs": 3, "outputs": 1, "levels": 3},
    "larger": {"rows": 300, "inputs": 6, "outputs": 2, "levels": 4},
    "spectra": {"rows": 80, "inputs": 100, "outputs": 1},
}
TABLES = [name + way for name in SIZES for way in ["", *(f":{way}" for way in SIZES[name])]]
COMMANDS = [
    "train table.csv --targets {targets} {read}",
    "select table.csv --targets {targets} {read} {reduce}",
    "assess table.csv --targets {targets} --hidden 0-2 {read} {reduce}",
    "eliminate table.csv --targets {targets} --hidden 2 {read} {reduce}",
    "units table.csv --targets y0 {read} {reduce}",
    "batch table.csv new.csv --targets {targets} --hidden 0-2 {read} {reduce}",
    "suggest table.csv --targets {targets} --goal y0=max {read}",
    "predict saved.model new.csv --output out.csv",
    "score saved.model new.csv",
    "transfer saved.model new.csv --save out.model",
    "effects saved.model",
    "optimize saved.model --goal y0=max",
    "export saved.model --output out.c",
]
QUICK, MANY_MEGABYTES = 0.03, 50  # a call under so many seconds is repeated, for its best time


def made_up(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    base, _, way = name.partition(":")
    n, p, d, *levels = (size * 10 ** (key == way) for key, size in SIZES[base].items())
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    causes = rng.uniform(-1, 1, (n, 3))
    if levels:
        X = pd.DataFrame(np.c_[causes, rng.uniform(-1, 1, (n, p - 3))]).add_prefix("x")
        codes = rng.permutation(n) % levels[0]
        X["kind"] = [f"k{code}" for code in codes]
        causes[:, 0] += 0.3 * fixed.standard_normal(levels[0])[codes]
    else:
        peaks = np.exp(-(((np.linspace(0, 1, p) - fixed.random((12, 1))) / 0.06) ** 2))
        spectra = (2 + np.c_[causes, rng.uniform(-1, 1, (n, 9))]) @ peaks
        spectra = spectra * rng.normal(1, 0.05, (n, 1)) + rng.normal(0, 0.002, (n, p))
        X = pd.DataFrame(spectra, columns=[str(1000 + 2 * j) for j in range(p)])
    Y = np.tanh(causes @ fixed.standard_normal((3, 4))) @ fixed.standard_normal((4, d))
    return X, pd.DataFrame(Y + 0.1 * rng.standard_normal((n, d))).add_prefix("y")


def command(line: str) -> None:
    from mlpselect._cli import main

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        try:
            main(line.split())
        except SystemExit as end:
            if end.code:
                raise ms.InputError(line) from None


def drawn(name: str, *arguments: Any) -> None:
    import matplotlib.pyplot as plt

    getattr(ms.plot, name)(*arguments)
    plt.savefig("out.png")
    plt.close("all")


def calls_on(table: str) -> dict[str, Callable[[], object]]:
    """They read and write files in the current folder."""
    (X, Y), (new, new_Y) = made_up(table, 1), made_up(table, 2)
    read, reduce = ({"categorical": ["kind"]}, {}) if "kind" in X else ({}, {"components": 10})
    if not (kept := Path("kept.pickle")).exists():
        fits = ms.train(X, Y, **read), ms.select(X, Y, range(3), **read, **reduce)
        kept.write_bytes(pickle.dumps(fits))
    trained, selected = pickle.loads(kept.read_bytes())
    model, network, goal, pair = trained.model, selected.model, {"y0": "max"}, list(X)[:2]
    model.save("saved.model")
    X.join(Y).to_csv("table.csv", index=False)
    new.join(new_Y).to_csv("new.csv", index=False)
    row = new[:1].to_numpy() if "kind" not in X else new[:1]
    calls: dict[str, Callable[[], object]] = {
        "train": lambda: ms.train(X, Y, **read),
        "select": lambda: ms.select(X, Y, **read, **reduce),
        "fit": lambda: ms.fit(X, Y, 2, **read, **reduce),
        "eliminate_inputs": lambda: ms.eliminate_inputs(X, Y, 2, **read, **reduce),
        "assess": lambda: ms.assess(X, Y, range(3), **read, **reduce),
        "cross_validate": lambda: ms.cross_validate(network, X, Y),
        "estimate_units": lambda: ms.estimate_units(X, Y["y0"], **read, **reduce),
        "select_many": lambda: ms.select_many([(X, Y), (new, new_Y)], **read, **reduce),
        "suggest": lambda: ms.suggest(X, Y, goal, **read),
        "kennard_stone": lambda: ms.kennard_stone(X, **read),
        "read_table": lambda: ms.read_table("table.csv"),
        "load": lambda: ms.load("saved.model"),
    }
    arguments: dict[Any, dict[str, tuple[Any, ...]]] = {
        model: {
            **dict.fromkeys(["predict", "predict_frame", "interval", "std", "covariance"], (new,)),
            **dict.fromkeys(["region", "jacobian", "distance", "distance_parts"], (new,)),
            **dict.fromkeys(["log_density", "score"], (new, new_Y)),
            "transfer": (new[::4], new_Y[::4]),
            **dict.fromkeys(["effects", "sensitivity", "compact"], ()),
            "outside": (new,),
            "quantile": (new, 0.9),
            "sample": (new, 100),
            "optimize": (goal,),
            "save": ("out.model",),
        },
        network: dict.fromkeys(["posterior", "prior"], ()),
        trained: {
            **dict.fromkeys(["figures", "relevance", "screen", "suspect_rows", "to_dict"], ()),
            **dict.fromkeys(["against_pls", "bands", "pls_curve", "pretreated", "__str__"], ()),
            "write_report": ("out.html",),
        },
        selected: {"compare": (1, 2), "best": (), "rank_correlations": (), "to_frame": ()},
    }
    for owner, own in arguments.items():
        for name, given in own.items():
            calls[f"{type(owner).__name__}.{name}"] = partial(methodcaller(name, *given), owner)
    for name in ("predict", "interval", "jacobian"):
        calls[f"Model.{name}, one row"] = partial(getattr(model, name), row)
    calls["Model.score, report"] = partial(model.score, new, new_Y, report="out.html")
    for form in ("c", "onnx", "html", "xlsx"):
        calls[f"Model.export, {form}"] = partial(model.export, f"out.{form}")
    for name in ("scores", "predictions", "residuals", "coverage", "rows", "relevance"):
        calls[f"plot.{name}"] = partial(drawn, name, trained)
    for name, more in {"effects": [], "sensitivity": [], "contours": [pair]}.items():
        calls[f"plot.{name}"] = partial(drawn, name, model, *more, "y0")
    flags = {"read": "--categorical kind" * bool(read), "reduce": "--components 10" * bool(reduce)}
    for line in COMMANDS:
        filled = line.format(targets=",".join(Y), **flags)
        calls[f"mlpselect {line.split()[0]}"] = partial(command, filled)
    if reduce:  # a refit for each channel in each round would outlast all the rest
        del calls["eliminate_inputs"], calls["mlpselect eliminate"]
    return calls


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1e3


def measured(call: Callable[[], object]) -> str:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, times = megabytes("VmRSS"), []
    while sum(times) < QUICK and len(times) < 20:
        began = time.process_time()
        try:
            call()
        except ms.InputError:
            return "-"
        times.append(time.process_time() - began)
    added = megabytes("VmHWM") - before
    milliseconds = np.format_float_positional(1000 * min(times), 2, fractional=False, trim="-")
    return milliseconds + f" ({added:.0f} MB)" * (added > MANY_MEGABYTES)


def run_here(table: str, pattern: str) -> None:
    warnings.simplefilter("ignore")
    for module in pkgutil.walk_packages(ms.__path__, "mlpselect."):
        if not re.search(r"__main__|\._core\.|sklearn", module.name):
            importlib.import_module(module.name)
    for name in ("scipy.stats", "matplotlib.pyplot", "onnx", "openpyxl"):
        importlib.import_module(name)
    calls = calls_on(table).items()
    print(json.dumps({name: measured(call) for name, call in calls if re.search(pattern, name)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--tables", nargs="+", default=TABLES, choices=TABLES)
    parser.add_argument("--commit", help="an earlier one, whose figures come first in each cell")
    parser.add_argument("--built", type=Path, help="a folder that already holds the other package")
    parser.add_argument("--keep", type=Path, help="a folder for the fits, to use them again")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        os.chdir(arguments.keep)
        return run_here(arguments.child, arguments.pattern)
    earlier = arguments.built or (arguments.commit and built(arguments.commit))
    cells: dict[str, pd.Series] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for table in arguments.tables:
            for package in [earlier, None] if earlier else [None]:
                folder = Path(arguments.keep or scratch, package.name if package else "now", table)
                folder.mkdir(parents=True, exist_ok=True)
                given = [arguments.pattern, "--child", table, "--keep", str(folder)]
                own = pd.Series(output_of(__file__, given, package))
                cells[table] = cells[table] + " > " + own if table in cells else own
    print(pd.DataFrame(cells).to_string())


if __name__ == "__main__":
    main()
