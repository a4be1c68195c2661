"""`train` on a table with 30% of its output cells missing, beside `train` on each output alone.

Errors are RMSEs against the true function on 500 new rows, averaged over the outputs.
"""

import sys
import time
import warnings

import numpy as np

import mlpselect as ms

ROWS, INPUTS, OUTPUTS, NOISE = 80, 4, 3, 0.2


def problem(related, seed):
    """Related outputs mix the same three units; others have two each."""
    rng = np.random.default_rng(seed)
    x, count = rng.uniform(-2, 2, (ROWS + 500, INPUTS)), 3 if related else 2 * OUTPUTS
    units = np.tanh(0.7 * x @ rng.normal(size=(INPUTS, count)) + 0.5 * rng.normal(size=count))
    truth = units @ (rng.normal(size=(3, OUTPUTS)) if related else np.vstack([np.eye(OUTPUTS)] * 2))
    truth /= truth.std(axis=0)
    y = truth[:ROWS] + NOISE * rng.normal(size=(ROWS, OUTPUTS))
    y[rng.random(y.shape) < 0.3] = np.nan
    return x[:ROWS], y, x[ROWS:], truth[ROWS:]


def error_and_seconds(x, tables, new, truth):
    start = time.process_time()
    predicted = np.column_stack([ms.train(x, y, threads=1).model.predict(new) for y in tables])
    return np.sqrt(((predicted - truth) ** 2).mean(axis=0)).mean(), time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore", ms.SelectionWarning)
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 4):
        for related in True, False:
            x, y, new, truth = problem(related, seed)
            together, apart = (error_and_seconds(x, each, new, truth) for each in ([y], y.T))
            error, seconds = np.divide(together, apart)
            print(f"seed {seed}, {related=}: error x {error:.2f}, CPU x {seconds:.2f}", flush=True)
