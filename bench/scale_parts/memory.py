"""The memory that predictions take beyond their input and output."""

import ctypes
import re
import time
from pathlib import Path

import numpy as np

import mlpselect as ms


def resident(kind: str) -> int:
    return 1024 * int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(title: str, model: ms.Model, rows: int) -> None:
    X = np.random.default_rng(1).normal(size=(rows, len(model.input_names)))
    model.interval(X[:10])
    for name in "predict", "interval":
        ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would hide new needs
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before, began = resident("VmRSS"), time.perf_counter()
        result = getattr(model, name)(X)
        seconds, peak = time.perf_counter() - began, resident("VmHWM")
        extra = max(peak - before - np.asarray(result).nbytes, 0) / 1e6
        print(f"| {title} | {rows:,} | `{name}` | {seconds:.1f} | {extra:.0f} |", flush=True)


def run() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    Y = np.tanh(X @ rng.normal(size=(5, 4))) @ rng.normal(size=(4, 20))
    Y += 0.1 * rng.normal(size=Y.shape)
    print("| Model | Rows | Call | Seconds | Further MB |\n|---|--:|---|--:|--:|")
    measure("20 outputs", ms.fit(X, Y, 4, starts=8, folds=3), 100_000)
    many = ms.fit(X, Y[:, 0], 8, prior="evidence", starts=48, folds=3)
    measure(f"{len(many.modes)} networks", many, 1_000_000)
    measure("from `train`", ms.train(X, Y[:, 0]).model, 1_000_000)
