"""The scale on which an input is searched and drawn: linear, or logarithmic if it spans decades.

The log scale is asinh(x / bend), which also has a place for a control at 0. A bend of 0 is linear.
"""

from __future__ import annotations

import numpy as np

from mlpselect._arrays import Floats

_LEAST_SPAN = 100  # over fewer decades, even steps miss little and read better
_CLEARLY = 2  # times as even: a merely skewed input, such as a mixture's part, stays linear
_WELL_BELOW = 1e-6  # of the least value, so that without a 0 the scale is a plain logarithm


def bend_of(values: Floats) -> float:
    """That of the scale on which these values lie more evenly."""
    values = np.unique(values[~np.isnan(values)])
    sizes = abs(values[values != 0])
    if len(values) < 3 or values[0] < 0 < values[-1] or sizes.max() < _LEAST_SPAN * sizes.min():
        return 0.0

    def unevenness(places: Floats) -> float:
        shares = (places - places[0]) / np.ptp(places)
        return float(abs(shares - np.linspace(0, 1, len(places))).mean())

    bend = log_bend(values)
    return bend if _CLEARLY * unevenness(np.arcsinh(values / bend)) < unevenness(values) else 0.0


def log_bend(values: Floats) -> float:
    return float(abs(values[values != 0]).min() * (_WELL_BELOW if values.all() else 1))


def to_scale(settings: Floats, bends: Floats) -> Floats:
    places, is_log = settings.astype(float), bends > 0
    places[..., is_log] = np.arcsinh(places[..., is_log] / bends[is_log])
    return places


def from_scale(places: Floats, bends: Floats) -> Floats:
    settings, is_log = places.astype(float), bends > 0
    settings[..., is_log] = np.sinh(settings[..., is_log]) * bends[is_log]
    return settings
