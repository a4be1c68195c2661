"""Made-up spectra of mixtures, on an original instrument and on others."""

import numpy as np
import pandas as pd

GRID = np.arange(1100, 1700, 5.0)
_BANDS = [(1200, 25), (1320, 30), (1400, 20), (1480, 35), (1600, 25)]


def samples(count, seed):
    """The amounts of five substances. The first two are the outputs."""
    return np.random.default_rng(seed).uniform(0.5, 1.5, (count, len(_BANDS)))


def references(amounts, seed=0):
    noise = 0.02 * np.random.default_rng([seed, 1]).standard_normal((len(amounts), 2))
    return pd.DataFrame(10 * amounts[:, :2] + noise, columns=["oil", "protein"])


def scan(amounts, seed, grid=GRID, shift=0.0, broadening=1.0, gain=0.0, offset=0.0, noise=1e-4):
    rng, along = np.random.default_rng([seed, 2]), (grid - 1400) / 300
    bands = [np.exp(-(((grid + shift - at) / (w * broadening)) ** 2) / 2) for at, w in _BANDS]
    baseline = rng.normal(0, 0.01, (len(amounts), 2)) @ [along**0, along]
    values = (0.3 + 0.2 * amounts @ bands / broadening + baseline) * (1 + gain * (1 + along))
    values += offset * np.cos(2 * along) + noise * rng.standard_normal(values.shape)
    return pd.DataFrame(values, columns=[f"{at:g}" for at in grid])


def replacement(amounts, seed, grid=GRID, **changes):
    usual = {"shift": 3.0, "broadening": 1.05, "gain": 0.05, "offset": 0.03}
    return scan(amounts, seed, grid, **usual | changes)


PEAKS = {"fat": 1210.0, "water": 1450.0}


def mixtures(n=50, seed=0, channels=60, noise=1e-4):
    """Two constituents and a broad interferent, with an offset and a gain for each sample."""
    rng = np.random.default_rng(seed)
    axis = np.linspace(1100, 1100 + 8 * (channels - 1), channels)
    amounts = rng.uniform(1, 2, (n, 3))
    shapes = np.exp(-(((axis - np.c_[[*PEAKS.values(), 1330]]) / np.c_[[14, 14, 150]]) ** 2))
    spectra = 0.1 * amounts @ shapes + 2 + np.sin(axis / 90)
    spectra = spectra * rng.normal(1, 0.03, (n, 1)) + rng.normal(0, 0.05, (n, 1))
    X = pd.DataFrame(
        spectra + rng.normal(0, noise, spectra.shape), columns=[f"{w:g}" for w in axis]
    )
    return X, pd.DataFrame(amounts[:, :2] + rng.normal(0, 0.01, (n, 2)), columns=list(PEAKS))
