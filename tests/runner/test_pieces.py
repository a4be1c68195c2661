from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mlpselect as ms
from made_up import curved
from mlpselect._models.training import Dataset
from mlpselect._runner import pieces
from mlpselect._runner.checkpoint import Digests
from mlpselect._runner.driver import run
from mlpselect._runner.plans import Job, Stage, together
from runs import every_bit, small_selection

pytestmark = pytest.mark.usefixtures("quiet")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "student"},
        {"folds": 7, "subsample": 100},
        {"prior": "evidence", "transform": "yeo-johnson"},
    ],
    ids=str,
)
def test_jobs_cut_by_folds_give_the_bits_of_the_whole(options, monkeypatch):
    counts, cut = [], Job.pieces
    monkeypatch.setattr(Job, "pieces", lambda job: counts.append(len(cut(job))) or cut(job))
    with ThreadPoolExecutor(2) as pool:
        in_pieces = small_selection(300, executor=pool, **options)
    assert max(counts) >= 5
    assert every_bit(in_pieces) == every_bit(small_selection(300, **options))


def test_bundles_hold_each_piece_once_and_keep_to_their_size():
    costs = dict(enumerate(np.random.default_rng(0).exponential(size=200)))
    bundles = pieces.bundle(costs, 3.0)
    assert [i for bundle in bundles for i in bundle] == list(costs)
    assert all(len(each) == 1 or sum(costs[i] for i in each) <= 3 for each in bundles)
    assert len(bundles) < 120
    assert all(len(each) >= 5 for each in pieces.bundle(costs, 3.0, 5)[:-1])


def test_a_digest_follows_every_value_and_nothing_else():
    X, Y = curved(150)

    def job(x=X, **changes):
        return Job(
            Dataset({"x": x, "y": Y}),
            {"seed": 0, "settings": {"hidden": (2,), "decay": 0.01} | changes},
        )

    nudged = X.copy()
    nudged[77, 1] = np.nextafter(nudged[77, 1], 9)
    others = [
        job(),
        job(nudged),
        job(X.reshape(3, -1)),
        job(decay=np.nextafter(0.01, 1)),
        job(effort=1),
    ]
    others += [job(hidden=hidden) for hidden in [(), (3,), (2, 2)]]
    assert len({Digests().of(each) for each in others}) == len(others)
    assert Digests().of(job(np.asfortranarray(X))) == Digests().of(job())


def test_plans_that_run_together_share_stages_and_get_their_own_results():
    stages = []

    class Doubling(Job):
        @staticmethod
        def run(jobs, threads, poll):
            stages.append(len(jobs))
            return [2 * job.record for job in jobs]

    def plan(*rounds):
        found = []
        for numbers in rounds:
            found += yield Stage("Doubling", [Doubling(None, number) for number in numbers])
        return found

    results = run(together([plan([1, 2], [3]), plan(), plan([4], [5], [6])]), ms.Options())
    assert results == [[2, 4, 6], [], [8, 10, 12]]
    assert stages == [3, 2, 1]
