import multiprocessing
import os
import pickle
import time
from collections import deque
from concurrent.futures import BrokenExecutor, Executor, Future
from concurrent.futures import ProcessPoolExecutor as Processes
from concurrent.futures import ThreadPoolExecutor as Threads
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

import pytest

import mlpselect as ms
from made_up import curved
from mlpselect._runner import worker
from runs import every_bit, small_selection

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


class Elsewhere(Executor):
    """Like MPI's executor: everything is pickled, and each worker has a memory of its own."""

    def __init__(self, monkeypatch, workers, says=None, edit=lambda reply: reply):
        self.num_workers, self.sizes, self.calls = says or workers, [], []
        self._idle = deque(worker._ArrayCache() for _ in range(workers))
        self._patch, self._edit = monkeypatch, edit

    def submit(self, function, *arguments):
        message = pickle.dumps((function, arguments))
        self.sizes.append(len(message))
        self.calls.append(arguments[-1].call)
        self._patch.setattr(worker, "_cache", self._idle[0])
        function, arguments = pickle.loads(message)
        future = Future()
        future.set_result(self._edit(pickle.loads(pickle.dumps(function(*arguments)))))
        if not future.result().lacking:  # a worker that could do nothing is free again at once
            self._idle.rotate()
        return future


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_a_pool_gives_the_local_result_bit_for_bit(kind):
    pool = Threads(3) if kind == "threads" else Processes(2, multiprocessing.get_context(kind))
    with pool:
        for options in ({"n": 200}, {"prior": "evidence", "starts": 2}):
            local = small_selection(threads=2, **options)
            assert every_bit(small_selection(executor=pool, **options)) == every_bit(local)


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 4},
        {"refit": "newton"},
        {"noise": "student"},
        {"subsample": 50},
        {"refit": "fresh"},
    ],
    ids=str,
)
def test_each_way_of_scoring_gives_the_local_result(monkeypatch, options):
    remote = small_selection(executor=Elsewhere(monkeypatch, 3), **options)
    assert every_bit(remote) == every_bit(small_selection(**options))


def test_fit_and_estimate_units_take_an_executor_too(monkeypatch):
    (X, Y), pool = curved(), Elsewhere(monkeypatch, 2)
    assert ms.fit(X, Y, 2, executor=pool).objective == ms.fit(X, Y, 2).objective
    remote, local = (ms.estimate_units(X, Y, 2, starts=4, executor=each) for each in (pool, None))
    assert remote.to_dict() == local.to_dict()
    assert len(pool.sizes) == 2


def test_there_are_tasks_for_more_workers_than_candidates(monkeypatch):
    pool = Elsewhere(monkeypatch, 1, says=16)
    small_selection(1200, [1, 2], executor=pool, confirm=False, max_modes=1)
    assert sum(b"newton" in call for call in pool.calls) >= 16


@pytest.mark.parametrize("says", [3, 1], ids=["all workers known", "two joined unannounced"])
def test_the_table_goes_to_each_worker_and_not_with_each_task(monkeypatch, says):
    (X, Y), pool = curved(600), Elsewhere(monkeypatch, 3, says)
    options = {"starts": 2, "confirm": False, "threads": 1}
    remote = ms.select(X, Y, range(4), executor=pool, **options)
    with_table = sum(size > X.nbytes + Y.nbytes for size in pool.sizes)
    assert 3 <= with_table < len(pool.sizes) / 2
    assert remote.to_dict() == ms.select(X, Y, range(4), **options).to_dict()


def test_a_worker_that_lets_tables_go_is_sent_them_again(monkeypatch):
    monkeypatch.setattr(worker, "_MOST_BYTES_HELD", 0)
    remote = small_selection(300, range(3), executor=Elsewhere(monkeypatch, 2))
    assert every_bit(remote) == every_bit(small_selection(300, range(3)))
    assert len(worker._cache._arrays) <= 6


@pytest.mark.parametrize(("threads", "expected"), [(None, 1), (3, 3)])
def test_a_task_takes_one_thread_unless_told_otherwise(monkeypatch, threads, expected):
    pool = Elsewhere(monkeypatch, 2)
    small_selection(40, executor=pool, threads=threads)
    assert {pickle.loads(call).args[1] for call in pool.calls} == {expected}


def test_a_broken_pool_is_explained():
    with Processes(1) as pool:
        pool.submit(time.sleep, 0.2)
        pool.submit(os._exit, 1)
        with pytest.raises(BrokenProcessPool, match=r"could not finish a task.*lack of memory"):
            small_selection(executor=pool)


def test_a_pool_that_was_shut_down_is_explained():
    (pool := Threads(1)).shutdown()
    with pytest.raises(BrokenExecutor, match="after shutdown"):
        small_selection(executor=pool)


def test_an_error_in_one_task_stops_the_running_and_the_queued_ones():
    class FailsOnce(Threads):
        def submit(self, function, *arguments):
            call = (bytearray, 2**62) if len(futures) == 1 else (function, *arguments)
            futures.append(super().submit(*call))
            return futures[-1]

    futures = []
    with FailsOnce(2) as pool, pytest.raises(MemoryError):
        small_selection(500, range(10, 20), starts=100_000, executor=pool)
    assert len(futures) < 10
    assert all(future.cancelled() or future.exception() for future in futures)


def test_a_worker_with_another_version_is_refused():
    with pytest.raises(ms.InputError, match="Install the same version everywhere"):
        worker.perform("0.0.1", None)


def test_a_worker_with_another_instruction_set_is_named_once(monkeypatch):
    pool = Elsewhere(monkeypatch, 2, edit=lambda reply: replace(reply, instruction_set="other"))
    with pytest.warns(ms.RunWarning, match="MLPSELECT_ISA") as caught:
        small_selection(executor=pool)
    assert sum(each.category is ms.RunWarning for each in caught) == 1
