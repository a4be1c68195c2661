"""Made `frozen/` with the first release (commit 42343a6). Never run it with another.

PYTHONPATH=tests RELEASE/.venv/bin/python -m release.freeze RELEASE
"""

import contextlib
import gzip
import json
import pickle
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

import mlpselect as ms
from mlpselect.sklearn import MLPSelectRegressor
from release import interface, tables
from release.answers import FROZEN, Questioner, calibrated_paths
from release.examples import examples_in

QUICK = {"starts": 3, "max_modes": 2, "threads": 1}
FOLDS = {"folds": 3, "repeats": 1}
OUTCOMES = "network linear_enough too_few_rows no_rival inputs_removed all_inputs"


def write(name, value):
    if ".json" in name:
        value = (json.dumps(value, indent=None if name.endswith(".gz") else 1) + "\n").encode()
    (FROZEN / name).write_bytes(gzip.compress(value, mtime=0) if name.endswith(".gz") else value)


def codes():
    text = interface.source_text()
    flags = re.findall(r'\bFlag\(\s*"(\w+)"', text)
    notices = re.findall(r'\bNotice\((?:(?!\n\n).)*?,\s*"(\w+)",?\s*\)', text, re.DOTALL)
    return sorted({*flags, *notices, *OUTCOMES.split()})


def results():
    """(name, table, result). Each is pickled before the next is made, since use changes it."""
    X, y = tables.curve(40, 0)
    model = ms.fit(X, y, 1, **QUICK)
    yield "model_put_off", "curve", model
    model.predict_frame(X)
    yield "model_used", "curve", model
    model.save(FROZEN / "curve.model")
    yield "model_loaded", "curve", ms.load(FROZEN / "curve.model")
    yield "candidate", "curve", ms.cross_validate(model, X, y, threads=1)
    yield "region", "curve", model.region(X[:3])
    yield "parameter_law", "curve", model.posterior()
    yield "distance_parts", "curve", model.distance_parts(X[:3])
    yield "coverage", "curve", model.coverage
    yield "mode", "curve", model.modes[0]
    selection = ms.select(X, y, range(3), **QUICK)
    yield "selection_conjugate", "curve", selection
    yield "comparison", "curve", selection.compare(1, 0)
    yield "options", "curve", selection.options
    yield "elimination", "curve", ms.eliminate_inputs(X, y, 1, **QUICK, **FOLDS)
    yield "estimator", "curve", MLPSelectRegressor([0, ms.Network(1)], **QUICK).fit(X, y)
    yield "estimator_unfitted", "curve", MLPSelectRegressor([ms.Network(1)], random_state=3)
    yield "assessment", "curve", ms.assess(X, y, [0, 1], outer_folds=3, **QUICK, **FOLDS)
    yield "unit_estimate", "curve", ms.estimate_units(X, y, 2, starts=3, threads=1)
    unconfirmed = ms.select(X, y, [0, 1, 30], folds=KFold(3), confirm=False, **QUICK)
    yield "selection_unconfirmed", "curve", unconfirmed
    yield "selection_newton", "curve", ms.select(X, y, refit="newton", subsample=30, **QUICK)

    for seed in range(20):
        mix = ms.select(*tables.wave(50, 0), [1, 2, 3, 4], prior="evidence", seed=seed, **QUICK)
        if len({mode.hidden for mode in mix.model.modes}) > 1:
            break
    else:
        raise AssertionError("no seed gave a mix of sizes")
    yield "selection_evidence", "wave", mix

    X, Y = tables.plant(48, 0)
    X.loc[5, "c"] = np.nan
    networks = [0, ms.Network(1, transform="log"), ms.Network(2, components=3, noise="student")]
    extras = {"groups": np.arange(48) // 2, "weights": 1 + np.arange(48) % 3, "drop_missing": True}
    everything = ms.select(X, Y, networks, test=tables.plant(10, 2), **extras, **QUICK)
    yield "selection_everything", "plant", everything
    model = ms.fit(
        X, Y, (2, 2), prior="evidence", transform="yeo-johnson", activation="logistic",
        **extras, **QUICK, **FOLDS,
    )  # fmt: skip
    yield "model_evidence", "plant", model
    model.save(FROZEN / "plant.model")
    yield "model_shares", "shares", ms.fit(*tables.shares(40, 0), 1, **QUICK, **FOLDS)

    steps = {"preprocess": "savgol:5:2:1,snv", "components": 3, "reduction": "pls"}
    selection = ms.select(*tables.spectra(36, 0), [0, 1], **steps, **QUICK, **FOLDS)
    yield "selection_spectra", "spectra", selection
    selection.model.save(FROZEN / "spectra.model")
    yield "model_wide", "spectra", ms.fit(*tables.spectra(10, 0), 2, prior="evidence", **QUICK)

    yield "network", "curve", ms.Network((3, 2), inputs=["a", 2], transform="log", **steps)
    yield "flag", "curve", ms.Flag("at_edge", "It is the largest network tried.")
    yield "notice", "curve", ms.Notice("The time ran out.", "partial")
    yield "errors", "curve", [ms.InputError("a"), ms.SelectionWarning("b"), ms.RunWarning("c")]


def needs_refits(model):
    state = model._mixture.calibration._state
    return not isinstance(state, tuple) and state.func.__name__ == "_calibrate_on_new_folds"


def expected_of(data, table, members, needs_refits=needs_refits):
    result = pickle.loads(data)
    if isinstance(result, MLPSelectRegressor):
        result = getattr(result, "selection_", None)
    elif isinstance(result, list):
        result = None
    untouched = Questioner(result, *tables.new_rows(table), members | {"Model": []})
    put_off = [path for path, model in untouched.models.items() if needs_refits(model)]
    return {
        "table": table,
        "refitted": [each for path in put_off for each in calibrated_paths(path)],
        "answers": Questioner(result, *tables.new_rows(table), members).answers,
    }


def main(root):
    warnings.simplefilter("ignore", ms.SelectionWarning)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        output_keys = interface.output_keys()
    described = {
        "names": sorted(interface.public_objects()),
        "signatures": interface.signatures(),
        "classes": interface.classes(),
        "options": interface.option_defaults(),
        "commands": interface.commands(),
        "output_keys": output_keys,
        "codes": codes(),
    }
    write("interface.json.gz", described)
    write("examples.json", examples_in(root))
    members = {name: kind["members"] for name, kind in described["classes"].items()}
    expected = {}
    for name, table, result in results():
        write(f"{name}.pickle.gz", data := pickle.dumps(result))
        expected[name] = expected_of(data, table, members)
    write("pickles.json.gz", expected)
    files = {
        path.stem: expected_of(pickle.dumps(ms.load(path)), path.stem, members)
        for path in sorted(FROZEN.glob("*.model"))
    }
    write("models.json.gz", files)
    # A whole frame's pickle would depend on the version of pandas.
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "t.csv")).write_text("a,b\n1,2\n\n3,4\n")
        write("table_attrs.pickle.gz", pickle.dumps(ms.read_table(path).attrs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
