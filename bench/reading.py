"""Time and memory of `read_table` on files with 1% of the cells missing, at two sizes.

    python bench/reading.py

Both should grow in proportion to the cells. Time is the least CPU time of three calls, and memory
the peak that Python allocates in a fourth.
"""

import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from mlpselect import read_table

KINDS = {
    "20 columns": (20, {}),
    "1,000 columns": (1000, {}),
    "20 columns, decimal commas": (20, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
    "20 columns, spaces": (20, {"sep": " "}),
}


def main() -> None:
    print("| File | Cells | CPU seconds | Memory, MB |\n|---|--:|--:|--:|")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for (kind, (width, style)), cells in product(KINDS.items(), (250_000, 1_000_000)):
            frame = pd.DataFrame(rng.normal(0, 10, (cells // width, width)).round(5))
            frame = frame.add_prefix("x").mask(rng.random(frame.shape) < 0.01)
            frame.to_csv(path, index=False, na_rep="NA", **style)
            read = partial(read_table, path)
            seconds = min(timeit.repeat(read, "gc.enable()", time.process_time, 3, 1))
            tracemalloc.start()
            np.testing.assert_array_equal(read(), frame)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {kind} | {cells:,} | {seconds:.2f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
