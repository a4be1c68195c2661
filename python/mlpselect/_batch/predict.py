"""predict_many: each row by the models of its own table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._batch.keys import Key, label, matcher, plain, rows_by_key
from mlpselect._batch.models import Listed, read_index
from mlpselect._batch.summary import key_columns
from mlpselect._errors import InputError
from mlpselect._findings import Finding, as_notices, listing, warn_once
from mlpselect._fitted.model import Model, load
from mlpselect._fitted.prediction import unused_name
from mlpselect._table.cells import Cells, as_pandas, read_cells
from mlpselect._table.schema import find_columns


def predict_many(models: Any, X: Any, level: float = 0.95) -> pd.DataFrame:
    """Predict each row of X with the model of its own table, from a batch.

    Parameters
    ----------
    models : frame or path
        The summary from `select_many` with `keep` or `save`, or the `save` folder.
    X : frame
        The inputs, and the batch's `by` columns. If its tables were given one by one, a column
        `table` holds their names; a batch of one table needs none.
    level : float
        Of the intervals.

    Returns
    -------
    pandas.DataFrame
        The columns of `Model.predict_frame`, with X's order and index. With several sets of
        targets it has every output, and the largest of their models' distances.

    Warns
    -----
    SelectionWarning
        Once, if some rows are left blank: their key is unknown, or their table failed.

    Examples
    --------
    >>> from mlpselect import select_many
    >>> x = np.linspace(0, 1, 20)
    >>> long = pd.DataFrame({"site": ["a", "b"] * 10, "x": x, "y": [1, 5] * 10 + np.sin(9 * x) / 9})
    >>> models = select_many(long, "y", [0], by="site", keep=True)
    >>> predict_many(models, pd.DataFrame({"site": ["b", "a"], "x": 0.5}))["y"].round().tolist()
    [5.0, 1.0]
    """
    level, frame = checks.probability("level", level), as_pandas(X, "X")
    fleet = Fleet.of(models)
    routes, found = fleet.routes(frame, "X")
    predicted = predict_routes(routes, frame, fleet.by, level)
    warn_once(as_notices(found))
    return predicted


class Route(NamedTuple):
    table: str
    rows: Indices
    model: Model


@dataclass(frozen=True)
class Fleet:
    """A batch's models. One that is in a file is read only if a row needs it."""

    by: list[str]
    listed: list[Listed]

    @classmethod
    def of(cls, models: Any) -> Fleet:
        if isinstance(models, str | os.PathLike):
            return cls(*read_index(models))
        if not (isinstance(models, pd.DataFrame) and "table" in [*models, *models.index.names]):
            raise InputError(
                "models must be the summary from select_many, with its column 'table', or the "
                "folder that it saved to."
            )
        models = models.reset_index([name for name in models.index.names if name])
        own = models.get("fitted", models.get("model"))
        if own is None or (own.isna().all() and not models.get("error", own).notna().all()):
            raise InputError("the summary holds no models. Give select_many keep=True or save=.")
        by = key_columns(models)
        keys = zip(*(map(plain, models[name].array) for name in by or ["table"]), strict=True)
        kept = (each if isinstance(each, Model | str) else None for each in own)
        return cls(list(by.values()), list(map(Listed, keys, kept)))

    def routes(self, frame: pd.DataFrame, what: str) -> tuple[list[Route], list[Finding]]:
        """Which rows each model predicts, and what is to be said of the rows that lack one."""
        models: dict[Key, dict[Model | str | None, None]] = {}
        for key, model in self.listed:  # a summary may have a row for each output
            models.setdefault(key, {})[model] = None
        matchers = [matcher(column) for column in zip(*models, strict=True)]
        routes: list[Route] = []
        lacking: dict[str, dict[str, int]] = {"no_model": {}, "no_model.failed": {}}
        for given, rows in self._rows(frame, list(models), what).items():
            key = tuple(match(each) for match, each in zip(matchers, given, strict=True))
            own, name = None if None in key else models.get(key), label(given)
            if own is None or None in own:
                counts = lacking["no_model" if own is None else "no_model.failed"]
                counts[name] = counts.get(name, 0) + len(rows)
            fitted = [load(each) if isinstance(each, str) else each for each in own or () if each]
            outputs = [output for model in fitted for output in model.output_names]
            if twice := [each for each in dict.fromkeys(outputs) if outputs.count(each) > 1]:
                raise InputError(
                    f"the table {name!r} has several models for {listing(twice)}. Pass only the "
                    "summary's rows for one of them."
                )
            routes += [Route(name, rows, model) for model in fitted]
        if not routes:  # the columns of the result are then those of any model
            first = next((each.model for each in self.listed if each.model), None)
            if first is None:
                raise InputError("every table of the batch failed, so there is no model.")
            routes = [Route("", np.arange(0), load(first) if isinstance(first, str) else first)]
        return routes, [
            Finding(code, count=sum(counts.values()), of=len(frame), names=list(counts))
            for code, counts in lacking.items()
            if counts
        ]

    def _rows(self, frame: pd.DataFrame, keys: list[Key], what: str) -> dict[Key, Indices]:
        if not keys:
            raise InputError("the summary has no rows.")
        by = self.by or ["table"]
        if not self.by and len(keys) == 1 and "table" not in frame:
            return {keys[0]: np.arange(len(frame))}
        frame = frame.reset_index([n for n in by if n in frame.index.names and n not in frame])
        try:
            return rows_by_key([frame.iloc[:, j] for j in find_columns(by, list(frame.columns))])
        except InputError as error:
            raise InputError(f"{what} must say which table each row belongs to: {error}") from None


def predict_routes(
    routes: Sequence[Route], frame: pd.DataFrame, by: Sequence[str], level: float
) -> pd.DataFrame:
    cells = read_cells(frame, "X")
    # A model of unnamed inputs takes the columns in order, so the keys must not be among them.
    cells = cells.pick([name for name in cells.names if name not in (by or ["table"])], "X")
    columns: dict[str, Floats] = {}
    distance = np.full(len(frame), np.nan)
    for table, rows, model in routes:
        for name in model.output_names:
            for each in (name, f"{name}_lower", f"{name}_upper"):
                if each not in columns:
                    columns[each] = np.full(len(frame), np.nan)
        if not len(rows):
            continue
        try:
            values = model.predict_frame(_rows_of(cells, rows), level).to_numpy(float)
        except InputError as error:
            raise InputError(f"for the table {table!r}: {error}") from None
        for j, name in enumerate(model.output_names):
            for k, ending in enumerate(("", "_lower", "_upper")):
                columns[name + ending][rows] = values[:, 3 * j + k]
        distance[rows] = np.fmax(distance[rows], values[:, -2])
    outside = pd.arrays.BooleanArray(distance > 1, np.isnan(distance))
    last = {unused_name("distance", columns): distance, unused_name("outside", columns): outside}
    return pd.DataFrame(columns | last, frame.index)


def _rows_of(cells: Cells, rows: Indices) -> Cells:
    """Messages go on counting the rows as they were given."""
    columns = [column[rows] for column in cells.columns]
    return replace(cells, columns=columns, n_rows=len(rows), source_rows=rows, index=None)
