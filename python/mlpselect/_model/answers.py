"""Predictions, densities, slopes and distances for any number of new rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._model import footprint
from mlpselect._model.blocks import NewRows, in_blocks
from mlpselect._model.domain.distance import DistanceParts
from mlpselect._model.trained import Trained


def predictions(trained: Trained, x: NewRows) -> Floats:
    return _one_array(trained, footprint.of_centre, trained.predictor.predict, x)


def log_densities(trained: Trained, x: NewRows, y: Floats) -> Floats:
    return _one_array(trained, footprint.of_spread, trained.predictor.log_density, x, y)


def jacobians(trained: Trained, x: NewRows) -> Floats:
    return _one_array(trained, footprint.of_slopes, trained.jacobian, x)


def distances(trained: Trained, x: NewRows) -> Floats:
    return _one_array(trained, footprint.of_distance, trained.distance, x)


def distance_parts(trained: Trained, x: NewRows) -> DistanceParts:
    def of(block: Floats) -> list[Floats]:
        parts = trained.distance_parts(block)
        return [parts.t2, parts.q, *parts.ratios.values()]

    t2, q, *ratios = in_blocks(trained, footprint.of_distance, of, x)
    first = trained.distance_parts(np.ascontiguousarray(x[:1]))
    return replace(first, ratios=dict(zip(first.ratios, ratios, strict=True)), t2=t2, q=q)


def _one_array(
    trained: Trained,
    size: Callable[[Trained], footprint.Footprint],
    function: Callable[..., Floats],
    *tables: NewRows,
) -> Floats:
    return in_blocks(trained, size, lambda *blocks: (function(*blocks),), *tables)[0]
