"""Experimental campaigns to simulate or replay. In each, the aim is the lowest result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc

BATCH = 5
KEPT_ASIDE = ("solvent", "p3ht", "fullerenes", "lnp3", "redoxmers")


@dataclass(frozen=True)
class Campaign:
    space: dict[str, tuple[float, float] | list[str]]
    truth: Callable[[pd.DataFrame], np.ndarray]
    best: float
    first_runs: int = 10
    rounds: int = 6
    noise: float = 0.0
    # The sum of these inputs is at most 1.
    shared_budget: list[str] = field(default_factory=list)
    # A replay chooses among the runs that were really made.
    pool: pd.DataFrame | None = None

    def random_runs(self, count: int, done: pd.DataFrame | None, seed: list[int]) -> pd.DataFrame:
        """A Sobol' design at the start, and uniform draws later."""
        rng = np.random.default_rng(seed)
        if self.pool is not None:
            left = self.pool if done is None else self.pool.drop(done.index)
            return left.iloc[rng.permutation(len(left))[:count]]
        shape = 256, len(self.space)
        unit = qmc.Sobol(shape[1], seed=rng).random(shape[0]) if done is None else rng.random(shape)
        runs = pd.DataFrame(
            {
                name: np.array(span)[(u * len(span)).astype(int)]
                if isinstance(span, list)
                else span[0] + u * (span[1] - span[0])
                for (name, span), u in zip(self.space.items(), unit.T, strict=True)
            }
        )
        return runs[runs[self.shared_budget].sum(axis=1) <= 1].head(count)


def branin(runs: pd.DataFrame) -> np.ndarray:
    a, b = runs.to_numpy(float).T
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(runs: pd.DataFrame) -> np.ndarray:
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    squares = (runs.to_numpy(float)[:, None] - centres) ** 2
    return -np.exp(-(squares * widths).sum(axis=2)) @ [1.0, 1.2, 3.0, 3.2]


def solvent(runs: pd.DataFrame) -> np.ndarray:
    """Minus a yield that peaks elsewhere in each solvent. The highest peak is past the budget."""
    peaks = {
        "water": (0.2, 0.3, 0.3, 70),
        "ethanol": (0.6, 0.6, 0.7, 100),
        "toluene": (0.7, 0.1, 0.5, 80),
    }
    peak = np.array([peaks[name] for name in runs.solvent])
    squares = (runs[["acid", "base", "heat"]].to_numpy(float) - peak[:, :3]) ** 2
    return -peak[:, 3] * np.exp(-4 * squares.sum(axis=1))


def replay(file: str, result: str, sign: int, unused: tuple[str, ...] = ()) -> Campaign:
    """Repeated settings become one run, with their mean result."""
    path = Path(os.environ["MLPSELECT_BENCH_DATA"]) / f"{file}.csv"
    table = pd.read_csv(path, skiprows=[1] if "NAME" in unused else None).drop(columns=[*unused])
    # The suite holds a category as 0/1 columns, NAME_0, NAME_1 and so on.
    for name in dict.fromkeys(table.columns.str.extract(r"(.+)_\d+$")[0].dropna()):
        levels = table.filter(regex=rf"^{name}_\d+$")
        table = table.drop(columns=levels.columns)
        table[name] = levels.idxmax(axis=1).where(levels.any(axis=1), "other")
    inputs = list(table.columns.drop(result))
    table = table.groupby(inputs, as_index=False).mean()
    results, pool = sign * table[result], table[inputs]
    space = {
        name: (column.min(), column.max())
        if pd.api.types.is_numeric_dtype(column)
        else sorted(set(column))
        for name, column in pool.items()
    }
    return Campaign(space, lambda runs: results[runs.index].to_numpy(), results.min(), pool=pool)


_branin = partial(Campaign, {"a": (-5.0, 10.0), "b": (0.0, 15.0)}, branin, 0.397887)
_hartmann = partial(Campaign, {f"x{j}": (0.0, 1.0) for j in range(6)}, hartmann, -3.32237, 20, 8)
CAMPAIGNS: dict[str, Callable[[], Campaign]] = {
    "branin": _branin,
    "hartmann": _hartmann,
    # The noise is a tenth of Branin's deviation over its box, and a quarter of Hartmann's.
    "branin-noisy": partial(_branin, noise=5.0),
    "hartmann-noisy": partial(_hartmann, noise=0.1),
    "solvent": partial(
        Campaign,
        dict.fromkeys(["acid", "base", "heat"], (0.0, 1.0))
        | {"solvent": ["ethanol", "toluene", "water"]},
        solvent,
        -100 * np.exp(-4 * 0.02),
        noise=1.0,
        shared_budget=["acid", "base"],
    ),
    "autoam": partial(replay, "campaigns/autoam", "Score", -1),
    "p3ht": partial(replay, "campaigns/p3ht", "Conductivity (measured) (S/cm)", -1),
    "perovskite": partial(replay, "campaigns/perovskite", "Instability index", 1),
    "suzuki": partial(replay, "campaigns/suzuki-coupling", "yld", -1, ("NAME", "ton")),
    # Screens and grids, where few runs are near the best. The aim is each table's first result.
    "buchwald": partial(replay, "suite/buchwald", "yield", -1),
    "hplc": partial(replay, "suite/hplc", "peak_area", -1),
    "fullerenes": partial(replay, "suite/fullerenes", "product", -1),
    "lnp3": partial(
        replay, "suite/lnp3", "drug_loading", -1, ("encap_efficiency", "particle_diameter")
    ),
    "redoxmers": partial(replay, "suite/redoxmers", "abs_lam_diff", 1, ("ered", "gsol")),
}
