"""Tables of a model's errors: its figures for each output, and its predictions for each row."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._table.scaling import root_mean_squares
from mlpselect._text import aligned, number, significant

if TYPE_CHECKING:
    import pandas


class Grid(NamedTuple):
    """A table whose cells are text, for a terminal or a page."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[str] = ()  # the headers of the columns that hold no numbers
    marked: int | None = None  # the row that stands out

    @property
    def text(self) -> str:
        return aligned(self.headers, self.rows, self.words)


def percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.1%}"


def told_apart(observed: float, predicted: float) -> list[str]:
    """Both numbers, with as many digits as it takes to show their difference."""
    error = abs(predicted - observed)
    digits = next((k for k in range(4, 16) if error > abs(observed) * 10.0 ** (2 - k)), 4)
    return [significant(observed, digits), significant(predicted, digits)]


def row_label(row: int, name: str | None) -> str:
    """The row's number, counted from 1, and any name in brackets."""
    return f"{row + 1} ({name})" if name else str(row + 1)


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "output": ("output", str),
    "set": ("set", str),
    "samples": ("samples", str),
    "n": ("rows", str),
    "rmse": ("RMSE", significant),
    "bias": ("bias", lambda value: significant(value, 2)),
    "sep": ("SEP", significant),
    "slope": ("slope", number),
    "r2": ("R²", lambda value: number(value, 4)),
    "rpd": ("RPD", significant),
    "coverage": ("in interval", percent),
}


def figure_texts(row: Mapping[Any, Any]) -> dict[str, str]:
    """A row of `Selection.figures` or `Model.score` as text, with nothing for NaN."""
    texts = {
        name: "" if row[name] != row[name] else show(row[name])
        for name, (_, show) in _COLUMNS.items()
        if name in row
    }
    if 1e-4 <= row["rmse"] < 1e6:  # to the RMSE's last digit, so that next to nothing reads as 0
        decimals = len(texts["rmse"].partition(".")[2])
        texts["bias"] = number(round(row["bias"], decimals) + 0.0, decimals)  # never -0.0
    return texts


def figures_table(figures: pandas.DataFrame) -> Grid:
    if "samples" in figures and figures["samples"].equals(figures["n"]):
        figures = figures.drop(columns="samples")
    rows = [list(figure_texts(row).values()) for row in figures.to_dict("records")]
    return Grid(
        [_COLUMNS[name][0] for name in _COLUMNS if name in figures], rows, ("output", "set")
    )


def figures_text(figures: pandas.DataFrame, level: float = 0.95) -> str:
    text = figures_table(figures).text
    if "log_density" in figures:
        text += (
            f"\n\nThe intervals are meant to hold {100 * level:g}% of rows. "
            f"Mean log density: {number(figures['log_density'].iloc[0])}"
        )
    return text


@dataclass(frozen=True)
class Predictions:
    """A frame such as `Selection.held_out`, as arrays. With repeated folds, rows recur."""

    rows: Indices
    predicted: Floats
    observed: Floats
    log_densities: Floats
    weights: Floats
    names: Mapping[int, str]  # of the rows, if they have any

    @classmethod
    def of(cls, frame: pandas.DataFrame) -> Predictions:
        # By position, since a column gives up its name to an output that has the same.
        has_names = frame.dtypes.iloc[0].kind != "f"
        names = dict(zip(frame.index, frame.iloc[:, 0], strict=True)) if has_names else {}
        values = frame.iloc[:, int(has_names) :].to_numpy()
        predicted, observed = np.hsplit(values[:, :-2], 2)
        return cls(frame.index.to_numpy(), predicted, observed, values[:, -2], values[:, -1], names)

    def label(self, row: int) -> str:
        return row_label(row, self.names.get(row))

    @property
    def u(self) -> float:
        return float(np.average(self.log_densities, weights=self.weights))

    @property
    def rmse(self) -> Floats:
        return root_mean_squares(self.predicted - self.observed, self.observed, self.weights)

    def by_row(self) -> Predictions:
        """These predictions with one entry for each row, averaged over repeated folds."""
        rows, first, counts = np.unique(self.rows, return_index=True, return_counts=True)
        return Predictions(
            rows,
            np.add.reduceat(self.predicted, first) / counts[:, None],
            self.observed[first],
            np.add.reduceat(self.log_densities, first) / counts,
            np.add.reduceat(self.weights, first),
            self.names,
        )

    def weightiest(self, outputs: Sequence[str], suspects: pandas.DataFrame) -> Grid:
        """The five rows that pull U down furthest, each with the output that is furthest off."""
        values, sizes, listed = self.log_densities, np.abs(self.predicted - self.observed), []
        rounding = np.spacing(np.nanmax(np.abs(self.observed), axis=0))
        with np.errstate(over="ignore"):
            sizes /= np.maximum(np.nanmedian(sizes, axis=0), rounding)
        # A row that is also a suspect shows the same output in both tables.
        shown = dict(zip(suspects["row"], map(outputs.index, suspects["output"]), strict=True))
        for k in np.argsort(self.weights * (values - np.median(values)))[:5]:
            j = shown.get(self.rows[k], int(np.nanargmax(sizes[k])))
            rest = np.average(np.delete(values, k), weights=np.delete(self.weights, k))
            start = self.label(self.rows[k]), number(values[k], 2), number(rest), outputs[j]
            listed.append([*start, *told_apart(self.observed[k, j], self.predicted[k, j])])
        headers = ["row", "log density", "U without it", "furthest off", "observed", "predicted"]
        return Grid(headers, listed, ["furthest off"])
