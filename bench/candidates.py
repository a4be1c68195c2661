"""How often a table of mixed kinds names the right one.

python bench/candidates.py
"""

import itertools
import warnings
from collections import Counter

import numpy as np

import mlpselect as ms
import tables

N_TABLES = 10
BOX_BEHNKEN = np.array(
    [run for run in itertools.product([-1.0, 0, 1], repeat=3) if np.count_nonzero(run) == 2]
    + [(0, 0, 0)] * 3
)


def main() -> None:
    warnings.simplefilter("ignore", ms.SelectionWarning)
    a, b, c = BOX_BEHNKEN.T
    truth = 3 * a + 2 * b + c - 6 * a**2 - 4 * b**2 - 3 * c**2 + 3 * a * b
    networks = [ms.Network(3), ms.Network(8, prior="evidence")]
    candidates = [0, ms.Polynomial(2), *networks, ms.GaussianProcess()]
    chosen: Counter[str] = Counter()
    for seed in range(N_TABLES):
        y = truth + np.random.default_rng(seed).standard_normal(len(truth))
        chosen[ms.select(BOX_BEHNKEN, y, candidates, seed=seed, threads=1).recommended.label] += 1
    print(f"a quadratic on a Box-Behnken design, of {N_TABLES}: {dict(chosen)}", flush=True)
    candidates.insert(3, ms.Network(5))
    chosen = Counter(
        ms.select(*tables.teacher(500, seed), candidates, threads=1).recommended.label
        for seed in range(N_TABLES)
    )
    print(f"five units on 500 rows, of {N_TABLES}: {dict(chosen)}")


if __name__ == "__main__":
    main()
