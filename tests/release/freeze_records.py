"""Made `frozen/records/`: pickles of records in version 1, and model files of version 2.

    PYTHONPATH=tests python -m release.freeze_records

Never run it once they are released. A later format gets a folder of its own.
"""

import functools
import pickle
import warnings

import numpy as np

import mlpselect as ms
from mlpselect._pickles.kinds import KINDS
from mlpselect._selection.conclusion import calibrate_on_new_folds
from release import interface, tables
from release.answers import FROZEN
from release.freeze import FOLDS, QUICK, expected_of, write
from trained import small_networks

# These search or sample anew at each call, in ways that a later release may improve.
NOT_STORED = {"compact", "effects", "optimize", "sensitivity", "transfer"}
MODELS = {
    "polynomial": ("shares", ms.Polynomial(2)),
    "pls": ("spectra", ms.PLS(preprocess="snv")),
    "process": ("plant", ms.GaussianProcess(transform="log")),
    "process_given": ("curve", ms.GaussianProcess(length_scale=[1, 2, 9], noise_std=0.1)),
    "sampled": ("curve", ms.Network(2, prior="sampled")),
    "unskewed": ("skewed", ms.Polynomial(2, preprocess="unskew")),
}


@functools.cache
def blend():
    """Has limits, gaps, and a transform for each output."""
    X, Y = tables.plant(70, 0)
    X.loc[3, "a"] = Y.loc[5, "z"] = np.nan
    chosen = {"limits": {"y": (0, 6)}, "transform": ["none", "log"]}
    with small_networks():
        trained = ms.train(X, Y, threads=1, **chosen, **FOLDS)
    assert trained.outcome == "blend"
    return trained


@functools.cache
def calibration():
    with small_networks():
        return ms.train(*tables.scans(20, 0), preprocess="msc", bands=4, threads=1, **FOLDS)


def transferred():
    X, y = tables.scans(12, 3)
    return calibration().model.transfer(1.05 * X + 0.1, y, X_original=X)


def results():
    X, y = tables.curve(30, 0)
    kinds = [0, ms.Polynomial(2), ms.PLS(2), 1, ms.Network(2, prior="evidence")]
    mixed = ms.select(
        X, y, [*kinds, ms.GaussianProcess(), ms.Network(1, transform="log")],
        test=tables.curve(8, 2), groups=np.arange(30) // 2, **QUICK, **FOLDS,
    )  # fmt: skip
    yield "selection_mixed", "curve", mixed
    yield "trained", "plant", blend()
    yield "calibration", "scans", calibration()
    yield "model_transferred", "scans", transferred()
    yield "elimination", "curve", ms.eliminate_inputs(X, y, 1, **QUICK, **FOLDS)
    yield "assessment", "curve", ms.assess(X, y, kinds[:2], outer_folds=2, **QUICK, **FOLDS)
    yield "unit_estimate", "curve", ms.estimate_units(X, y, 2, starts=3, threads=1)
    yield "model_put_off", "curve", (model := ms.fit(X, y, 1, **QUICK))
    parts = model.region(X[:3]), model.posterior(), model.distance_parts(X[:3]), model.modes[0]
    small = mixed.compare(1, 0), ms.Flag("at_edge", "The largest."), ms.Notice("Late.", "partial")
    yield "small_results", "curve", (*parts, *small)


def models():
    for name, (table, spec) in MODELS.items():
        yield name, table, ms.fit(*getattr(tables, table)(24, 0), spec, threads=1, **FOLDS)
    yield "blend", "plant", blend().model
    yield "compact", "plant", blend().model.compact(max_weights=80)
    yield "transferred", "scans", transferred()


def needs_refits(model):
    work = model._trained.calibration.pending
    return work is not None and work.func is calibrate_on_new_folds


def main():
    warnings.simplefilter("ignore", ms.SelectionWarning)
    (FROZEN / "records").mkdir(exist_ok=True)
    classes = interface.classes().items()
    members = {name: sorted(set(kind["members"]) - NOT_STORED) for name, kind in classes}
    expected, everything = {}, b""
    for name, table, result in results():
        write(f"records/{name}.pickle.gz", data := pickle.dumps(result))
        expected[f"{name}.pickle.gz"] = expected_of(data, table, members, needs_refits)
        everything += data
    assert [kind for kind in KINDS if kind.encode() not in everything] == []
    for name, table, model in models():
        model.save(path := FROZEN / f"records/{name}.model")
        expected[path.name] = expected_of(pickle.dumps(ms.load(path)), table, members, needs_refits)
    write("records/expected.json.gz", {"members": members, "files": expected})


if __name__ == "__main__":
    main()
