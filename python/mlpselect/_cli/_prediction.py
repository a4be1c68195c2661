"""From a model and a file to the table that `predict` writes."""

from __future__ import annotations

from collections import UserString
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlpselect._cli._rows import input_columns, places_of, usable_rows
from mlpselect._files.cells import is_live, is_number, unmarked
from mlpselect._files.tables import Wanted, as_frame, picking, read_files
from mlpselect._fitted.categories import categorical_inputs, notices_of
from mlpselect._fitted.model import Model
from mlpselect._fitted.prediction import unused_name
from mlpselect._table.labels import with_sample_names

_REASONS = {
    "t2": "is far from the centre of the training rows",
    "q": "has a pattern that the training rows never show",
    "neighbour": "has no training row near it",
    "relation": "breaks a relation among the inputs",
    "constant": "changes an input that was constant",
    "leverage": "is where the training rows do not pin the network down",
}


@dataclass(frozen=True)
class Prediction:
    frame: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def predict_file(
    model: Model,
    path: str,
    level: float,
    drop_missing: bool,
    layout: Mapping[str, Any],
    typed: bool,
) -> Prediction:
    """The other columns are copied as written, or if `typed` with their numbers as numbers."""
    wanted = Wanted(picking(categorical_inputs(model)))
    read = read_files(path, layout, wanted)
    table = as_frame(read, layout["missing"])
    notes = list(table.attrs["notes"])
    inputs = input_columns(model, table, path, notes)
    table = with_sample_names(table, [*inputs, *model.output_names])
    complete = usable_rows(model, table[inputs], repr(path), drop_missing, notes)
    X = table.loc[complete, inputs].set_axis(model.input_names, axis=1)
    predicted, found = (
        model.predict_frame(X, level),
        notices_of(model, X),
    )
    copied = {
        name: values
        if typed and values.dtype.kind == "f"
        else _text(read.written.get(name, values), values, typed)
        for name, values in read.columns.items()
        if name not in inputs
    }
    carried = _carried(copied, predicted, model.output_names, len(table))
    if drop_missing:
        carried.insert(0, unused_name("row", {*carried, *predicted}), carried.index + 1)
    frame = pd.concat([carried[complete].set_axis(X.index), predicted], axis=1)
    warnings = [*found, *_outside_warnings(model, X, predicted)]
    return Prediction(frame, notes, warnings)


def _text(cells: Iterable[object], values: Iterable[object], typed: bool) -> list[object]:
    """The cells, as text that reads back as these values."""

    def copy(text: str, is_gap: bool) -> object:
        needs_mark = is_live(text) and not is_number(text)
        if is_gap and (typed or needs_mark):
            return ""
        # csv_text would put an apostrophe before the str "-1.5" or "NA".
        return unmarked(text) if typed else text if needs_mark else UserString(text)

    return [copy(str(c).strip(), v != v) for c, v in zip(cells, values, strict=True)]


def _carried(
    text: Mapping[str, Any], predicted: pd.DataFrame, outputs: Sequence[str], n_rows: int
) -> pd.DataFrame:
    """The predictions keep their names, so a column that clashes with one is renamed."""
    ours = {str(name).casefold() for name in predicted}
    observed = {name.casefold() for name in outputs}
    columns: dict[str, Any] = {}
    for name, cells in text.items():
        if name.casefold() in ours:
            name += "_observed" if name.casefold() in observed else "_given"
            name = unused_name(name, {*text, *columns, *map(str, predicted)})
        columns[name] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows))


def _outside_warnings(model: Model, X: pd.DataFrame, predicted: pd.DataFrame) -> list[str]:
    distance, outside = (predicted.iloc[:, j].to_numpy() for j in (-2, -1))
    if not outside.any():
        return []
    worst = int(distance.argmax())
    ratios, furthest = model.distance_parts(X.iloc[[worst]]).ratios, places_of(X.iloc[[worst]])
    return [
        f"{outside.sum()} of {len(outside)} rows lie{'s' * int(outside.sum() == 1)} outside the "
        f"training data, where predictions and intervals may be far off: "
        f"{places_of(X[outside])}. {furthest[0].upper()}{furthest[1:]} "
        f"{_REASONS[max(ratios, key=lambda name: ratios[name][0])]}."
    ]
