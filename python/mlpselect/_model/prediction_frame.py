"""Predictions, intervals and the outside mark as one table."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import pandas as pd

from mlpselect._arrays import Floats
from mlpselect._model.trained import Trained
from mlpselect._model.uncertainty import interval


def prediction_frame(trained: Trained, x: Floats, level: float, index: Any = None) -> pd.DataFrame:
    names, predicted = trained.outputs.names, trained.predictor.predict(x)
    lower, upper = interval(trained, x, level)
    distance = trained.distance(x)
    columns: dict[str, Any] = {}

    def add(name: str, values: Any) -> None:
        columns[unused_name(name, {*names, *columns})] = values

    for j, name in enumerate(names):
        columns[name] = predicted[:, j]
        add(f"{name}_lower", lower[:, j])
        add(f"{name}_upper", upper[:, j])
    add("distance", distance)
    add("outside", distance > 1)
    return pd.DataFrame(columns, index=index if isinstance(index, pd.Index) else None)


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
