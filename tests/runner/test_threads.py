"""How many threads are used, and what happens when the system has fewer to give."""

import os
import sys
import threading
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import mlpselect as ms
from mlpselect._core import container_quotas, default_threads, native
from mlpselect._runner.worker import start_pool
from runs import output_of, small_frame, start_python

FIRST_CALL = """
import os, sys
os.cpu_count, os.sched_getaffinity = lambda: 8, lambda _: range(8)
os.environ["OMP_NUM_THREADS"] = "8"
import mlpselect as ms
from threadpoolctl import threadpool_limits

def threads():
    return ms.select([[0], [1], [2], [3], [4]], [0.1, 0.9, 2.1, 2.9, 4.0], [0]).options.threads

with threadpool_limits(1, user_api=sys.argv[1] or None):
    print(threads())
print(threads())
"""

CRAMPED = """
import resource, mlpselect as ms
from made_up import curved

def fit(threads):
    return ms.fit(*curved(300), 4, prior="evidence", starts=128, threads=threads).objective

expected = fit(1)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for spare in (1_700, 600, 40):
    resource.setrlimit(resource.RLIMIT_AS, (held + spare * 2**20, resource.RLIM_INFINITY))
    assert fit(128) == expected
    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
"""


@pytest.mark.parametrize("user_api", ["", "openmp"])
def test_threadpool_limits_holds_on_the_first_call_of_a_process(user_api):
    during, after = map(int, output_of(start_python("-c", FIRST_CALL, user_api)).split())
    assert (during, after) == (1, min([8, *container_quotas()]))


def test_a_limit_on_blas_alone_leaves_the_core_its_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    with threadpool_limits(3), threadpool_limits(1, user_api="blas"):
        assert default_threads() == min([3, *container_quotas()])


def test_omp_num_threads_sets_the_default():
    script = FIRST_CALL.replace(
        'os.environ["OMP_NUM_THREADS"] = "8"', 'os.environ["OMP_NUM_THREADS"] = "3"'
    )
    assert int(output_of(start_python("-c", script, "")).split()[1]) == min(
        [3, *container_quotas()]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other compilers may lack OpenMP")
def test_the_core_links_openmp():
    script = "import mlpselect, threadpoolctl; print(threadpoolctl.threadpool_info())"
    assert "openmp" in output_of(start_python("-c", script))
    assert (
        b"GOMP_task" in Path(native().__file__).read_bytes()
        or b"__kmpc_omp_task" in Path(native().__file__).read_bytes()
    )


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, []),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/a/b c", {"cpu.max": "800000 100000", "a/b c/cpu.max": "150000 100000"}, [2, 8]),
        ("1:cpu:/", version_1(".", "-1"), []),
        ("1:cpu:/docker/f00", version_1(".", "300000"), [3]),
        (
            "5:cpuset:/other\n4:cpu,cpuacct:/jobs/a:1/step\n0::/",
            version_1(".", "-1")
            | version_1("other", "100000")
            | version_1("jobs", "400000")
            | version_1("jobs/a:1", "250000")
            | version_1("jobs/a:1/step", "-1"),
            [3, 4],
        ),
        ("1:cpu:/docker/f00/job", version_1(".", "600000") | version_1("job", "50000"), [1, 6]),
    ],
)
def test_the_quotas_of_all_enclosing_control_groups_are_read(tmp_path, membership, files, expected):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert container_quotas(tmp_path, tmp_path / "membership") == expected


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_more_threads_than_the_address_space_holds_give_the_same_fit():
    output_of(start_python("-c", CRAMPED))


def test_a_pool_on_windows_has_no_more_workers_than_python_allows_there(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")  # which the standard pool looks at too
    with start_pool(100) as pool:
        assert pool._max_workers == 61


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.usefixtures("quiet")
def test_a_batch_forks_beside_no_thread_of_its_own(monkeypatch):
    before, beside, fork = set(threading.enumerate()), [], os.fork

    def watched_fork():
        beside.extend(set(threading.enumerate()) - before)
        return fork()

    monkeypatch.setattr(os, "fork", watched_fork)
    summary = ms.select_many([small_frame()] * 2, "u", [0], workers=2, progress=True)
    assert summary["error"].isna().all() and beside == []
