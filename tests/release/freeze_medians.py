"""Made `frozen/medians/` with the last release whose models gave the median under a transform.

    PYTHONPATH=tests python -m release.freeze_medians

Never run it again. It needs that release, commit b2fe74c.
"""

import pickle
import warnings

import mlpselect as ms
from mlpselect.sklearn import AutoRegressor
from release import interface, tables
from release.answers import FROZEN
from release.freeze import FOLDS, QUICK, expected_of, write
from release.freeze_records import NOT_STORED, needs_refits


def models():
    X, Y = tables.plant(60, 0)
    yield "log", "plant", ms.fit(X, Y, 2, transform="log", **QUICK, **FOLDS)
    blend = ms.train(X, Y, transform="log", threads=1, **FOLDS).model
    yield "log_blend", "plant", blend
    yield "log_compact", "plant", blend.compact(max_weights=120)
    spectral = ms.train(*tables.scans(24, 0), threads=1, **FOLDS).model
    assert len(spectral.parts) > 1
    X, y = tables.scans(12, 3)
    yield "transferred_blend", "scans", spectral.transfer(1.05 * X + 0.1, y)


def results():
    X, Y = tables.plant(40, 0)
    yield "log_put_off", "plant", ms.fit(X, Y, 1, transform="log", **QUICK)
    estimator = AutoRegressor(output_transform="log")
    yield "auto_regressor", "plant", estimator.set_params(threads=1, **FOLDS).fit(X, Y)


def main():
    warnings.simplefilter("ignore", ms.SelectionWarning)
    (FROZEN / "medians").mkdir(exist_ok=True)
    classes = interface.classes().items()
    members = {name: sorted(set(kind["members"]) - NOT_STORED) for name, kind in classes}
    expected = {}
    for name, table, result in results():
        write(f"medians/{name}.pickle.gz", data := pickle.dumps(result))
        if isinstance(result, AutoRegressor):
            data = pickle.dumps(result.selection_)
        expected[f"{name}.pickle.gz"] = expected_of(data, table, members, needs_refits)
    for name, table, model in models():
        model.save(path := FROZEN / f"medians/{name}.model")
        expected[path.name] = expected_of(pickle.dumps(ms.load(path)), table, members, needs_refits)
    write("medians/expected.json.gz", {"members": members, "files": expected})


if __name__ == "__main__":
    main()
