"""Measure long and parallel runs: kills, two workers against one, overhead per task, and memory.

    python bench/throughput.py [kills] [workers] [overhead] [memory]

`workers` and `overhead` compare wall times, so they need two idle cores.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import mlpselect as ms
import tables
from mlpselect._models.training import TrainingSet
from mlpselect._runner.driver import run
from mlpselect._runner.plans import Job, Plan, Stage
from mlpselect._settings import read_options
from mlpselect._table.reading import read_training_table

KILLS = 20
SMALL_TABLES, SMALL_ROWS = 200, 60
FITS = 10_000


def write_table(path: Path, rows: int, seed: int) -> str:
    values = np.hstack(tables.teacher(rows, seed))
    pd.DataFrame(values, columns=["a", "b", "c", "u", "v"]).to_csv(path, index=False)
    return str(path)


def start(*words: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "mlpselect", *map(str, words), "--targets", "u,v"]
    return subprocess.Popen(
        [*command, "--format", "json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process: subprocess.Popen[str]) -> tuple[dict[str, object], str]:
    """The result without its options, which name the checkpoint, and standard error."""
    output, messages = process.communicate()
    if process.returncode:
        raise RuntimeError(messages)
    return json.loads(output) | {"options": None}, messages


def start_with_checkpoint(words: list[object], folder: Path) -> subprocess.Popen[str]:
    """Returns when the work begins, since a kill during the imports would show nothing."""
    process = start(*words, "--checkpoint", folder)
    while not folder.exists() and process.poll() is None:
        time.sleep(0.002)
    return process


def kills(folder: Path) -> None:
    files = [write_table(folder / f"{seed}.csv", SMALL_ROWS, seed) for seed in range(8)]
    runs = {
        "select": ["select", write_table(folder / "one.csv", 300, 0), "--hidden", "0-6"],
        "batch": ["batch", *files, "--hidden", "0-2", "--workers", 2],
    }
    rng = np.random.default_rng(0)
    for name, words in runs.items():
        expected = finish(start(*words))[0]
        process = start_with_checkpoint(words, folder / name)
        began = time.monotonic()
        finish(process)
        duration, kept, lost, same = time.monotonic() - began, [], 0, 0
        while len(kept) < KILLS:
            checkpoint = Path(tempfile.mkdtemp(dir=folder), "checkpoint")
            process = start_with_checkpoint(words, checkpoint)
            time.sleep(rng.uniform(0, duration))
            process.kill()
            if process.communicate()[0]:
                continue  # it had finished
            kept.append(len(list(checkpoint.glob("*/*.piece"))))
            result, messages = finish(start(*words, "--checkpoint", checkpoint))
            reused = re.search(r"reused ([\d,]+) of", messages)
            lost += kept[-1] - (int(reused[1].replace(",", "")) if reused else 0)
            same += result == expected
        print(
            f"{name}: {KILLS} kills, with {min(kept)} to {max(kept)} of "
            f"{len(list((folder / name).glob('*/*.piece')))} pieces finished; "
            f"{lost} pieces lost; the same result {same} times"
        )


def workers(folder: Path) -> None:
    files = [write_table(folder / f"{seed}.csv", SMALL_ROWS, seed) for seed in range(SMALL_TABLES)]
    seconds, results = {}, []
    for count in (1, 2):
        began = time.monotonic()
        results.append(finish(start("batch", *files, "--hidden", "0-2", "--workers", count))[0])
        seconds[count] = time.monotonic() - began
    print(
        f"{SMALL_TABLES} tables: {seconds[1]:.1f} s on one worker, {seconds[2]:.1f} s on two, "
        f"{seconds[1] / seconds[2]:.2f} times as fast; equal summaries: {results[0] == results[1]}"
    )


@contextmanager
def dask_executor(count: int) -> Iterator[Executor]:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


def cpu_seconds() -> tuple[float, float]:
    """Of this process, which also holds Dask's scheduler, and of its workers."""
    children = psutil.Process().children(recursive=True)
    return time.process_time(), sum(sum(child.cpu_times()[:2]) for child in children)


def overhead(folder: Path) -> None:
    """Stages of 8 tiny fits on two workers, which makes each fit a task of its own."""
    warm_ups, stages, each = 4, 60, 8
    linear = ms.Network(0)
    training = TrainingSet(read_training_table(*tables.teacher(500, 0), [linear], read_options({})))
    fit = {
        "task": "fit",
        "kind": "conjugate",
        "view": training.standardised_for(linear).view,
        "settings": {"hidden": (), "starts": 1, "max_modes": 1},
        "cost": 1.0,
    }

    def plan() -> Plan[np.ndarray]:
        for stage in range(warm_ups + stages):
            if stage == warm_ups:
                before = np.array([time.monotonic(), *cpu_seconds()])
            seeds = range(stage * each, (stage + 1) * each)
            yield Stage("", [Job(training.dataset, fit | {"seed": seed}) for seed in seeds])
        return 1e3 * (np.array([time.monotonic(), *cpu_seconds()]) - before) / (stages * each)

    def measure(**options: object) -> np.ndarray:
        return run(plan(), read_options({"threads": 1, "progress": False, **options}))

    costs = {"no executor": measure(), "checkpoint": measure(checkpoint=folder)}
    pools = {"threads": ThreadPoolExecutor, "processes": ProcessPoolExecutor, "Dask": dask_executor}
    for name, pool in pools.items():
        with pool(2) as executor:
            costs[name] = measure(executor=executor)
    print("Milliseconds for each tiny task:")
    print(pd.DataFrame(costs, index=["wall", "caller's CPU", "workers' CPU"]).T.round(2))

    stage_seconds(*tables.teacher(2000, 0))


def stage_seconds(X: np.ndarray, Y: np.ndarray) -> None:
    """What limits one selection: the longest task of each stage, which waits for the last one."""

    class Timing(ThreadPoolExecutor):
        num_workers = 10_000  # so that each piece is a task

        def submit(self, function, *arguments):
            def timed():
                began = time.process_time()
                reply = function(*arguments)
                stages.setdefault(arguments[-1].stop_file, []).append(time.process_time() - began)
                return reply

            return super().submit(timed)

    stages: dict[str, list[float]] = {}
    began = time.process_time()
    with Timing(1) as executor:
        ms.select(X, Y, range(9), executor=executor, progress=False)
    total = time.process_time() - began
    print(f"One selection, {len(X):,} rows, 0 to 8 units: {total:.1f} s of CPU")
    for seconds in stages.values():
        print(f"  {len(seconds):4} tasks, {sum(seconds):6.2f} s, the longest {max(seconds):.3f} s")
    print(f"  outside tasks: {total - sum(map(sum, stages.values())):.2f} s")


def memory(_: Path) -> None:
    """Every tenth fit uses the evidence prior, and every hundredth is a whole selection."""
    sizes = []
    for number in range(FITS):
        X, Y = tables.teacher(40, number)
        prior = "conjugate" if number % 10 else "evidence"
        ms.fit(X, Y, 1, prior=prior, starts=2, threads=2, progress=False).predict(X)
        if number % 100 == 0:
            ms.select(X, Y, range(2), starts=2, repeats=1, threads=2, progress=False)
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    early, late = (statistics.median(sizes[end - 100 : end]) for end in (FITS // 10, FITS))
    print(f"Resident memory: {early:.1f} MiB after {FITS // 10:,} fits, {late:.1f} after {FITS:,}")


def main() -> None:
    parts = {part.__name__: part for part in (kills, workers, overhead, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    warnings.simplefilter("ignore", ms.SelectionWarning)
    print(f"mlpselect {ms.__version__}, {os.cpu_count()} CPUs")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
