"""From a model and a file to the figures that `score` prints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlpselect._cli._rows import input_columns, lines_of, places_of, usable_rows
from mlpselect._cli._task import read_file
from mlpselect._errors import InputError
from mlpselect._findings import as_notices, listing
from mlpselect._fitted.categories import categorical_inputs
from mlpselect._fitted.figures import failed_tests
from mlpselect._fitted.model import Model
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import has_label_header, with_sample_names
from mlpselect._table.schema import find_columns, parse_columns


@dataclass(frozen=True)
class Score:
    figures: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    X: pd.DataFrame
    Y: pd.DataFrame
    names: list[str]


def score_file(model: Model, path: str, level: float, flags: Mapping[str, Any]) -> Score:
    table = read_file(path, flags, categorical_inputs(model))
    notes = list(table.attrs["notes"])
    targets = target_columns(model, list(table.columns), flags["targets"], path)
    inputs = input_columns(model, table.drop(columns=targets), path, notes)
    table = with_sample_names(table, inputs + targets)
    complete = usable_rows(model, table[inputs + targets], repr(path), flags["drop_missing"], notes)
    X = table.loc[complete, inputs].set_axis(model.input_names, axis=1)
    Y = table.loc[complete, targets].set_axis(model.output_names, axis=1)
    figures, given = model.score(X, Y, level), read_cells(X, "X").sample_names or [""] * len(X)
    names = [
        f"{X.attrs.get('place', 'line')} {at}" + f" ({name})" * bool(name)
        for at, name in zip(lines_of(X), given, strict=True)
    ]
    warnings: list[str] = [*as_notices(failed_tests(figures))]
    if (outside := model.outside(X)).any():
        warnings.append(
            f"The figures include rows that lie outside the training data, {outside.sum()} of "
            f"{len(X)}: {places_of(X[outside])}."
        )
    return Score(figures, notes, warnings, X, Y, names)


def sample_column(table: pd.DataFrame) -> list[str] | None:
    """Each row's name, if the file gives one."""
    headers = [table.attrs["row_names"], *filter(has_label_header, table.columns)]
    if (header := next(filter(None, headers), None)) is None:
        return None
    return [label or "" for label in read_cells(table[[header]], "the file").labels(0)]


def target_columns(model: Model, names: list[str], given: str | None, path: str) -> list[str]:
    outputs = model.output_names
    if given is not None:
        found = [names[j] for j in parse_columns(given, names)]
    else:
        try:
            found = [names[j] for j in find_columns(outputs, names)]
        except InputError as error:
            raise InputError(
                f"{path!r} lacks an output of the model: {error} Name the observed values with "
                "--targets, or use `mlpselect predict` if there are none."
            ) from None
    if len(found) != len(outputs):
        raise InputError(f"--targets must name one column for each of {listing(outputs)}.")
    # The same names in another order can only mean themselves.
    return list(outputs) if set(found) == set(outputs) else found
