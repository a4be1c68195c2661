import dataclasses

import numpy as np
import pytest
from mlpselect._core.conjugate import HeldOutJob, SearchJob
from mlpselect._core.evidence import EvidenceJob

from made_up import curved
from mlpselect._core import Problem, RowLists, Rows
from mlpselect._runner import pieces
from mlpselect._runner.checkpoint import Digests


def problem(n=150, **settings):
    return Problem(Rows(*curved(n), np.ones(n)), (2,), decay=0.01, **settings)


@pytest.mark.parametrize("freedom", [np.inf, 4.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_job_cut_by_folds_gives_the_bits_of_the_whole(seed, freedom):
    rng, whole = np.random.default_rng(seed), problem(noise_freedom=freedom)
    theta = SearchJob.run([SearchJob(whole, 4, 1, seed)], 1)[0][0].theta
    left_out = np.array_split(rng.permutation(150), [150, 60, 20, 3][seed])
    scored = [rows[: rng.integers(1, len(rows) + 1)] for rows in left_out]
    job = HeldOutJob(whole, theta, RowLists.of(left_out), RowLists.of(scored))
    parts = pieces.split(job)
    joined = pieces.join([HeldOutJob.run([part], 1)[0] for part in parts])
    assert len(parts) >= 3
    for name, values in vars(HeldOutJob.run([job], 2)[0]).items():
        np.testing.assert_array_equal(getattr(joined, name), values, strict=True)


def test_bundles_hold_each_piece_once_and_keep_to_their_size():
    costs = dict(enumerate(np.random.default_rng(0).exponential(size=200)))
    bundles = pieces.bundle(costs, 3.0)
    assert [i for bundle in bundles for i in bundle] == list(costs)
    assert all(len(each) == 1 or sum(costs[i] for i in each) <= 3 for each in bundles)
    assert len(bundles) < 120
    assert all(len(each) >= 5 for each in pieces.bundle(costs, 3.0, 5)[:-1])


def test_a_digest_follows_every_value_and_nothing_else():
    job = SearchJob(problem(), 4, 2, 0)
    rows = job.problem.rows

    def with_problem(**fields):
        return dataclasses.replace(job, problem=dataclasses.replace(job.problem, **fields))

    nudged = rows.x.copy()
    nudged[77, 1] = np.nextafter(nudged[77, 1], 9)
    others = [
        job,
        EvidenceJob(job.problem, 4, 2, 0),
        *(dataclasses.replace(job, **{name: 3}) for name in ("starts", "max_modes", "seed")),
        *(with_problem(hidden=hidden) for hidden in [(), (3,), (2, 2)]),
        with_problem(decay=np.nextafter(0.01, 1)),
        with_problem(activation="logistic"),
        with_problem(rows=Rows(nudged, rows.y, rows.weights)),
        with_problem(rows=Rows(rows.x.reshape(3, -1), rows.y, rows.weights)),
        with_problem(rows=Rows(rows.x, rows.y, 2 * rows.weights)),
    ]
    assert len({Digests().of(each) for each in others}) == len(others)
    same = with_problem(rows=Rows(np.asfortranarray(rows.x), rows.y.copy(), np.ones(150)))
    assert Digests().of(same) == Digests().of(job)


def test_a_job_class_that_gains_a_field_gets_other_digests():
    before = dataclasses.make_dataclass("Job", ["seed"])
    after = dataclasses.make_dataclass("Job", ["seed", ("effort", int, 1)])
    assert Digests().of(before(0)) != Digests().of(after(0))
