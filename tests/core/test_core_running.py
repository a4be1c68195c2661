"""Threads, interruption, memory and the choice of build."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from mlpselect._core import (
    Problem,
    RowLists,
    Rows,
    instruction_set,
    native,
    runnable_instruction_sets,
)
from mlpselect._errors import InputError
from runs import wait_until
from steps import fitted_network, hold_out, search, search_job


def bits(results):
    return [pickle.dumps(result) for result in results]


@pytest.mark.parametrize("freedom", [np.inf, 4.0])
def test_results_depend_on_neither_threads_nor_other_jobs(core, teacher, freedom):
    rows, folds = teacher(120), RowLists.singles(np.arange(0, 120, 3))
    problems = [Problem(rows, h, decay=0.01, noise_freedom=freedom) for h in [(2,), (6,), (3, 2)]]
    jobs = [search_job(problem, 10, 3, 5) for problem in problems]
    found = search(jobs, 1)
    assert bits(search(jobs, 2)) == bits(found)
    assert bits(search([job], 5)[0] for job in jobs) == bits(found)
    for problem, fits in zip(problems, found, strict=True):
        for newton in (False, True):
            each = (hold_out(problem, fits[0].theta, folds, folds, newton, t) for t in (1, 2, 5))
            assert len(set(bits(each))) == 1


def test_a_fold_does_not_depend_on_the_other_folds(core, teacher):
    problem = Problem(teacher(60), (3,), decay=0.01, noise_freedom=4.0)
    theta = search([search_job(problem, 4, 1, 0)], 1)[0][0].theta
    lists = [RowLists.singles(np.arange(60)), RowLists.singles(np.arange(60)[::-1])]
    forwards, backwards = (hold_out(problem, theta, folds) for folds in lists)
    assert np.array_equal(forwards.residuals, backwards.residuals[::-1])


def large_job():
    rng = np.random.default_rng(0)
    rows = Rows(rng.normal(size=(20_000, 40)), rng.normal(size=(20_000, 1)), np.ones(20_000))
    return search_job(Problem(rows, (40,)), 8, 1, 0)


@pytest.mark.parametrize("threads", [1, 5])
def test_ctrl_c_is_answered_inside_one_large_fit(threads):
    sent = []

    def press():
        sent.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    job, timer = large_job(), threading.Timer(0.2, press)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            search([job], threads)
    finally:
        signal.signal(signal.SIGINT, previous)
    # Processor time, so that a busy machine cannot fail this. The whole job takes many minutes.
    assert time.process_time() - sent[0] < threads


def test_an_error_in_the_progress_callback_stops_the_work():
    def poll(share):
        raise RuntimeError(f"at {share}")

    with pytest.raises(RuntimeError, match="at 0"):
        search([large_job()], 2, poll)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("evidence", {"hidden": (40, 40), "starts": 1000, "max_modes": 1}),
        ("gaussian_process", {"draws": 1_000_000}),
        ("sampled", {"hidden": (2,), "chains": 1, "effort": 1e9}),
    ],
)
def test_an_error_in_the_progress_callback_stops_one_long_fit(core, teacher, kind, settings):
    def poll(share):
        raise RuntimeError(f"at {share}")

    table = core.Dataset(vars(teacher(200)) | {"samples": np.arange(200)})
    flags = {"is_kept": np.ones(3, bool), "is_beside": np.zeros(3, bool)}
    view = {"columns": np.arange(3), "transform": ["none"], **flags}
    job = {"task": "fit", "kind": kind, "view": view, "settings": settings, "seed": 0}
    began = time.process_time()
    with pytest.raises(RuntimeError, match="at 0"):
        core.compare([table], [job], 2, poll)
    assert time.process_time() - began < 20  # each fit would take many minutes


def test_a_failed_allocation_is_a_memory_error(teacher):
    # Its normal matrix is larger than any address space.
    job = search_job(Problem(teacher(8), (2500, 2500)), 4, 1, 0)
    with pytest.raises(MemoryError):
        search([job], 2)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_in_a_forked_child(teacher):
    jobs = [search_job(Problem(teacher(40), (2,), decay=0.01), 6, 1, 0)]
    in_parent = search(jobs, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(search, (jobs, 2)).get(timeout=60)
    assert np.array_equal(in_child[0][0].theta, in_parent[0][0].theta)


def test_shapes_that_would_be_read_out_of_bounds_are_refused(teacher):
    problem, theta = Problem(teacher(10), ()), np.zeros(8)
    one, beyond = RowLists.singles(np.array([1])), RowLists.singles(np.array([10]))
    short = replace(problem, rows=replace(problem.rows, weights=np.ones(9)))
    for arguments, message in [
        ((problem, theta, beyond, one), "out of range"),
        ((problem, theta[:7], one, one), "wrong length"),
        ((problem, theta, RowLists(one.rows, np.array([2])), one), "out of range"),
        ((problem, theta, RowLists(one.rows, np.array([1, 0])), one), "overlap"),
        ((short, theta, one, one), "differ in length"),
    ]:
        with pytest.raises(ValueError, match=message):
            hold_out(*arguments)
    for hidden, starts, message in [((0,), 1, "no units"), ((1,), -1, "negative")]:
        with pytest.raises(ValueError, match=message):
            search([search_job(replace(problem, hidden=hidden), starts)])
    with pytest.raises(ValueError, match="no such column"):
        fitted_network("conjugate", problem).centre(np.zeros((1, 2)))


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_every_build_runs_the_threads_that_it_is_asked_for_and_leaves_none(core):
    caller = ThreadPoolExecutor(1)  # which has no team left from an earlier test
    before = caller.submit(lambda: set(os.listdir("/proc/self/task"))).result()

    def started():
        return len(set(os.listdir("/proc/self/task")) - before)

    def poll(share):
        if started() == 3:
            raise InterruptedError

    rows = large_job()["problem"].rows
    jobs = [search_job(Problem(rows, (4,)), 1, 1, seed) for seed in range(6)]
    with caller:
        with pytest.raises(InterruptedError):
            caller.submit(search, jobs, 3, poll).result()
        wait_until(lambda: started() == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_calls_that_follow_each_other_share_a_team(teacher):
    before, started = set(os.listdir("/proc/self/task")), set()
    job = search_job(Problem(teacher(10), (1,)), 1)
    for _ in range(30):
        search([job], 2)
        started |= set(os.listdir("/proc/self/task")) - before
    assert len(started) < 15


def test_the_fixture_puts_each_build_behind_the_jobs(core, request):
    assert core.__name__ == f"mlpselect._core._{request.node.callspec.params['core']}"
    assert native() is core


def test_an_instruction_set_can_be_asked_for_but_not_invented(monkeypatch):
    slowest = runnable_instruction_sets()[-1]
    monkeypatch.setenv("MLPSELECT_ISA", slowest.upper())
    assert instruction_set.__wrapped__() == slowest
    monkeypatch.setenv("MLPSELECT_ISA", "mmx")
    with pytest.raises(InputError, match=r"'mmx'.*can run only"):
        instruction_set.__wrapped__()
