"""Predictions, intervals and the outside mark as one table."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from mlpselect._arrays import Floats
from mlpselect._model import footprint
from mlpselect._model.blocks import in_blocks
from mlpselect._model.new_rows import Reading
from mlpselect._model.trained import Trained
from mlpselect._model.uncertainty import bounds_at, finite


def prediction_frame(
    trained: Trained, rows: Reading, level: float, index: Any = None
) -> pd.DataFrame:
    names, bounds = trained.outputs.names, bounds_at(trained, level, noise=True)

    def of(block: Floats) -> list[Floats]:
        by_output = np.stack([trained.predictor.predict(block), *bounds(block)], axis=2)
        return [np.column_stack([by_output.reshape(len(block), -1), trained.distance(block)])]

    (values,) = in_blocks(trained, footprint.of_spread_and_distance, of, rows.x)
    rows.blanked(finite(values[:, :-1]))
    rows.marked(values[:, -1])
    columns: list[str] = []

    def add(name: str) -> None:
        columns.append(unused_name(name, {*names, *columns}))

    for name in names:
        columns.append(name)
        add(f"{name}_lower")
        add(f"{name}_upper")
    add("distance")
    frame = pd.DataFrame(
        values, index if isinstance(index, pd.Index) else None, columns, copy=False
    )
    frame[unused_name("outside", columns)] = values[:, -1] > 1
    return frame


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
