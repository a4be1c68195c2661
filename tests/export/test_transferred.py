"""A transferred model's exports read the new instrument's rows."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import mlpselect as ms
from spectral import references, replacement, samples, scan

pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")
GRID, OTHER_GRID = np.arange(1100, 1700, 15.0), np.arange(1095, 1705, 12.0)


def in_cells(spectra):
    return spectra.assign(cell=np.resize(["a", "b", "c"], len(spectra)))


@pytest.mark.parametrize("twice", [False, True])
def test_onnx_gives_the_predictions_intervals_and_distance(tmp_path, twice):
    amounts, few, later = samples(50, 0), samples(10, 1), samples(9, 2)
    X = in_cells(scan(amounts, 0, GRID))
    Y = references(amounts).add(X["cell"] == "b", axis=0)
    model = ms.fit(X, Y, ms.PLS(9), threads=1).transfer(
        in_cells(replacement(few, 1, OTHER_GRID)), X_original=in_cells(scan(few, 2, GRID))
    )
    new = in_cells(replacement(later, 3, OTHER_GRID))[list(model.input_names)]
    if twice:
        model = model.transfer(
            new, 1.1 * model.predict(new) + 0.1 * np.sin(new.iloc[:, :2] * 1e4).to_numpy()
        )
    model.export(tmp_path / "model.onnx", intervals=True)
    coded = new.assign(cell=pd.factorize(new["cell"])[0]).to_numpy(float)
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": coded})
    wanted = [model.predict(new), model.distance(new), *model.interval(new)]
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7)
