import numpy as np
import pytest

import baseline
import tables
from mlpselect import _core
from mlpselect._core import Rows


@pytest.fixture(params=_core.runnable_instruction_sets())
def core(request, monkeypatch):
    """Each build that this machine can run. Every job uses it too."""
    monkeypatch.setattr(_core, "instruction_set", lambda: request.param)
    _core.native.cache_clear()
    yield _core.native()
    _core.native.cache_clear()


@pytest.fixture(scope="session")
def tecator():
    meat = tables.tecator()
    x = baseline.standardise(baseline.principal_scores(meat.X_train, tables.TECATOR_COMPONENTS))
    return Rows(x, baseline.standardise(meat.Y_train), np.ones(len(x)))


@pytest.fixture(scope="session")
def teacher():
    """Draws standardised rows from the five-unit network."""

    def draw(n, seed=0):
        x, y = tables.teacher(n, seed)
        return Rows(baseline.standardise(x), baseline.standardise(y), np.ones(n))

    return draw
