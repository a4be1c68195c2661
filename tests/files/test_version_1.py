"""Files written by the first release. They must load for ever, so never write them anew."""

import json
from pathlib import Path

import numpy as np
import pytest

import mlpselect as ms

FOLDER = Path(__file__).with_name("version_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_of_version_1_gives_the_answers_that_it_gave(name, quiet):
    model, expected = ms.load(FOLDER / f"{name}.model"), EXPECTED[name]
    X, Y = expected["X"], expected["Y"]
    found = {
        "predict": model.predict(X),
        "interval": model.interval(X),
        "log_density": model.log_density(X, Y),
        "distance": model.distance(X),
    }
    for method, values in found.items():
        # Another machine rounds differently.
        np.testing.assert_allclose(values, expected[method], rtol=1e-7, err_msg=method)
