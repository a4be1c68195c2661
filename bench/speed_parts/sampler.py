"""How near the sampler's steps come to this machine's single-precision matrix product."""

from functools import partial
from itertools import pairwise

import numpy as np

from mlpselect._core import native
from speed_parts.common import duration, figure, markdown, timed

ROWS, HIDDEN = 500, (16, 16)
CHAIN = {"chains": 1, "has_tails": True, "steps": 4000, "draws": 120, "energy_error": 0.02}


def measure() -> str:
    """A step's whole time is counted, but of its operations only those in matrix products."""
    rng, size, lines = np.random.default_rng(0), 1500, []
    a, b = rng.normal(size=(2, size, size)).astype(np.float32)
    peak = 2 * size**3 / timed(lambda: a @ b, 7)[0]
    for inputs, outputs in (8, 1), (30, 4):
        x = rng.normal(size=(ROWS, inputs))
        y = np.tanh(x[:, :outputs]) + 0.1 * rng.normal(size=(ROWS, outputs))
        chain = partial(native().sampled_draws, CHAIN | {"hidden": HIDDEN}, x, y, np.ones(ROWS))
        seconds = timed(chain, 5)[0] / CHAIN["steps"]
        layers = [(a + 1) * b for a, b in pairwise([inputs, *HIDDEN, 2 * outputs])]
        # Forwards, and back to the weights; the later layers also go back to their sources.
        operations = 2 * ROWS * (2 * (sum(layers) + inputs * outputs) + sum(layers[1:]))
        lines.append([inputs, outputs, duration(seconds), f"{operations / seconds / peak:.0%}"])
    header = ["inputs", "outputs", "a step", f"of NumPy's {figure(peak / 1e9)} GFLOP/s"]
    return markdown(header, lines)
