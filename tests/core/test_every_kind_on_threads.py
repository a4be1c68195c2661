"""Each kind's folds and fits, in one team of threads and in a child forked after that team."""

import multiprocessing
import warnings

import numpy as np
import pytest

import mlpselect as ms
from mlpselect._models.network import NetworkEach
from spectral import mixtures

CANDIDATES = [
    ms.Network(0, components=3),
    ms.Network(2, components=3, reduction="pls", noise="student"),
    ms.Network(3, components=3, prior="evidence", transform="yeo-johnson"),
    ms.Network(1, components=2, prior="sampled"),
    NetworkEach(2, components=3),
    ms.Polynomial(2, components=3, preprocess="msc"),
    ms.PLS(tuned=True),
    ms.GaussianProcess(components=3),
    ms.BandProcess(),
]


def every_bit(threads):
    X, Y = mixtures(30)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.SelectionWarning)
        found = ms.select(X, Y, CANDIDATES, folds=3, starts=3, threads=threads).candidates
        assert len(found) >= len(CANDIDATES)
        return {
            each.label: np.r_[each.pointwise_u, np.ravel(each.model.interval(X))].tobytes()
            for each in found
        }


def test_the_number_of_threads_changes_no_bit(core):
    assert every_bit(1) == every_bit(2) == every_bit(7)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_a_team_gets_the_same_bits():
    expected = every_bit(3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(every_bit, (3,)).get(timeout=120) == expected
