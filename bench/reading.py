"""Time and memory of `read_table` on 100 MB files with missing cells, as ratios to pandas.

    python bench/reading.py [long] [named] [windows] [wide] [one-gap]

Each reading runs in a fresh process, in turns. Time is the least CPU time of the call, and memory
the growth of the process's peak resident size during it. pandas rounds correctly: before 3.1 it is
given float_precision="round_trip", and from then on that is its only converter.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mlpselect import read_table

CELLS, REPEATS = 11_500_000, 3
KINDS = ("long", "named", "windows", "wide", "one-gap")


def write(kind: str, path: Path) -> None:
    """A block of random rows, repeated, with 1% of the cells missing."""
    rng, width = np.random.default_rng(0), 1000 if kind == "wide" else 20
    frame = pd.DataFrame(rng.normal(0, 10, (CELLS // 50 // width, width)).round(5)).add_prefix("x")
    if kind != "one-gap":
        frame = frame.mask(rng.random(frame.shape) < 0.01)
    style = {"sep": ";", "decimal": ",", "lineterminator": "\r\n"} if kind == "windows" else {}
    with path.open("w", newline="") as file:
        header, *rows = frame.to_csv(index=False, na_rep="NA", **style).splitlines(keepends=True)
        file.write("sample," * (kind == "named") + header)
        for block in range(50):
            named = (f"s{block}-{at},{row}" for at, row in enumerate(rows))
            file.writelines(named if kind == "named" else rows)
            if kind == "one-gap" and block == 24:
                file.write("NA," * (width - 1) + "1\n")


def measure(reader: str, kind: str, path: str) -> None:
    style = {"sep": ";", "decimal": ","} if kind == "windows" else {}
    before, start = peak_bytes(), time.process_time()
    frame = read_table(path) if reader == "ours" else pd.read_csv(path, **style)
    seconds, grown = time.process_time() - start, peak_bytes() - before
    print(seconds, grown, np.nansum(frame["x7"]), int(frame["x7"].isna().sum()))


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def in_child(*arguments: str) -> list[float]:
    command = [sys.executable, __file__, "--child", *arguments]
    return list(map(float, subprocess.check_output(command, text=True).split()))


def compare(kind: str, path: Path) -> str:
    # In a child, since a process inherits its parent's peak.
    in_child("write", kind, str(path))
    runs = [[in_child(r, kind, str(path)) for r in ("ours", "pandas")] for _ in range(REPEATS)]
    ours, theirs = np.min(runs, axis=0)
    assert list(ours[2:]) == list(theirs[2:]), "the readers disagree"
    return (
        f"| {kind} | {path.stat().st_size / 1e6:.0f} | {ours[0]:.2f} / {theirs[0]:.2f} = "
        f"{ours[0] / theirs[0]:.2f} | {ours[1] / 1e6:.0f} / {theirs[1] / 1e6:.0f} = "
        f"{ours[1] / theirs[1]:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        job, kind, path = arguments.child
        return write(kind, Path(path)) if job == "write" else measure(job, kind, path)
    print(f"pandas {pd.__version__}\n| File | MB | CPU seconds | Memory, MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in arguments.kinds:
            print(compare(kind, Path(folder, "table.csv")), flush=True)


if __name__ == "__main__":
    main()
