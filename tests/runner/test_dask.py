"""A real cluster of two worker processes, on loopback."""

import json
import os
import signal
import socket
from concurrent.futures import BrokenExecutor

import dask
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import mlpselect as ms
from mlpselect._cli import main
from runs import every_bit, small_frame, small_selection, start_python, wait_until

pytestmark = [pytest.mark.usefixtures("quiet")]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_local_result_bit_for_bit(client):
    remote = small_selection(200, executor=client.get_executor())
    assert every_bit(remote) == every_bit(small_selection(200))


def test_a_batch_on_a_cluster_equals_the_local_one(client, tmp_path):
    tables, options = [small_frame(seed) for seed in range(3)], {"starts": 4, "repeats": 1}
    remote = ms.select_many(
        tables, "u", range(3), executor=client.get_executor(), checkpoint=tmp_path, **options
    )
    pd.testing.assert_frame_equal(remote, ms.select_many(tables, "u", range(3), **options))
    assert len(list(tmp_path.rglob("*.piece"))) == 3


@pytest.mark.parametrize("command", ["select", "batch"])
def test_the_scheduler_flag_joins_a_cluster(client, tmp_path, command):
    small_frame().to_csv(file := tmp_path / "table.csv", index=False)
    words = "--targets u,v --hidden 0-2 --starts 4 --repeats 1 --threads 1 --format json"

    def run(*more):
        result = CliRunner().invoke(main, [command, str(file), *words.split(), *more])
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def tasks_run():
        return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    before = tasks_run()
    assert run("--scheduler", client.scheduler.address) == run()
    assert tasks_run() > before


def test_a_scheduler_that_does_not_answer_is_named(tmp_path):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # held, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        result = CliRunner().invoke(
            main, ["batch", "a.csv", "--targets", "u", "--scheduler", address]
        )
    assert result.exit_code == 2
    assert f"--scheduler {address!r} could not be reached" in result.stderr


def test_a_worker_killed_in_mid_run_changes_nothing(client):
    executor, victim = client.get_executor(), min(client.run(os.getpid).values())
    submit, calls = executor.submit, []

    def submit_and_kill(*arguments):
        calls.append(submit(*arguments))
        if len(calls) == 8:  # among the held-out pieces, when the worker holds the table
            os.kill(victim, signal.SIGKILL)
        return calls[-1]

    executor.submit = submit_and_kill
    remote = small_selection(400, executor=executor)
    assert len(calls) > 16
    assert every_bit(remote) == every_bit(small_selection(400))
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_scheduler_is_named_and_a_batch_keeps_its_rows(tmp_path, how):
    file, local = tmp_path / "scheduler.json", "--host 127.0.0.1 --dashboard-address 127.0.0.1:0"
    words = f"-m distributed.cli.dask_scheduler --port 0 --no-dashboard {local} --scheduler-file"
    with start_python(*words.split(), file) as scheduler:
        try:
            wait_until(lambda: file.exists() and file.read_text().endswith("}"))
            address = json.loads(file.read_text())["address"]
            with Client(address, set_as_default=False, timeout=2) as client:
                executor = client.get_executor()
                submit = executor.submit

                def submit_and_stop(*arguments):
                    future = submit(*arguments)
                    scheduler.send_signal(how)
                    return future

                executor.submit = submit_and_stop
                with pytest.raises(BrokenExecutor, match=r"^the Dask scheduler was lost"):
                    small_selection(executor=executor)
                with pytest.warns(ms.SelectionWarning, match="3 of 3"):
                    summary = ms.select_many([small_frame()] * 3, "u", [0], executor=executor)
        finally:
            scheduler.kill()
    assert summary["error"].str.startswith("the Dask scheduler was lost").tolist() == [True] * 3
