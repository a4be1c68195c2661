"""The result of a nested assessment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mlpselect._arrays import Floats, Indices
from mlpselect._findings import Notice
from mlpselect._pickles import recorded
from mlpselect._result.selection import json_number
from mlpselect._settings import Options
from mlpselect._spec import Spec

if TYPE_CHECKING:
    import pandas

_OUTPUT_FIGURES = ("rmse", "rmse_se", "r_squared", "coverage", "coverage_se", "interval_width")


@recorded
@dataclass(frozen=True, eq=False, kw_only=True)
class OuterFold:
    """One whole selection, and how its model did on rows that it never saw.

    Attributes
    ----------
    rows : ndarray
        The 0-based positions of those rows in the caller's table.
    network : Network
        The one that it recommended.
    label : str
    stated_log_density : float
        What the selection expected of its model.
    log_density : float
        What the rows gave.
    rmse : ndarray, shape (outputs,)
    warning_codes : tuple of str
    """

    rows: Indices
    network: Spec
    label: str
    stated_log_density: float
    log_density: float
    rmse: Floats
    warning_codes: tuple[str, ...]


@recorded
@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Assessment:
    """What `assess` found, in the data's units. Print it for a summary.

    Attributes
    ----------
    log_density, log_density_se : float
        Mean log predictive density of the outer folds' rows, and its standard error.
    rmse, rmse_se, r_squared : ndarray, shape (outputs,)
    coverage, coverage_se, interval_width : ndarray, shape (outputs,)
        The share of rows inside intervals of probability `level`, and their mean width.
    level : float
    folds : tuple of OuterFold
    rows : ndarray
        The 0-based positions, in the caller's table, of the rows that were scored.
    pointwise_log_density, predictions : ndarray
        For each of `rows`, averaged over the outer folds that scored it.
    n_rows : int
    input_names, output_names : tuple of str
    partial : bool
        Whether the time budget cut any selection short.
    warnings : tuple of Notice
    options : Options
    """

    log_density: float
    log_density_se: float
    rmse: Floats
    rmse_se: Floats
    r_squared: Floats
    coverage: Floats
    coverage_se: Floats
    interval_width: Floats
    level: float
    folds: tuple[OuterFold, ...]
    rows: Indices
    pointwise_log_density: Floats
    predictions: Floats
    n_rows: int
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    partial: bool
    warnings: tuple[Notice, ...]
    options: Options
    _n_groups: int | None

    @property
    def n_groups(self) -> int | None:
        """How many groups the rows were held out in, if groups were given."""
        return self._n_groups

    def to_frame(self) -> pandas.DataFrame:
        """One row for each output. The log density is that of all outputs together."""
        import pandas

        figures = (*_OUTPUT_FIGURES, "level", "log_density", "log_density_se")
        return pandas.DataFrame(
            {"output": self.output_names} | {name: getattr(self, name) for name in figures}
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold. A figure that is not finite is None."""

        def by_output(values: Floats) -> dict[str, float | None]:
            return dict(zip(self.output_names, map(json_number, values), strict=True))

        def record(fold: OuterFold) -> dict[str, Any]:
            return {
                "label": fold.label,
                **fold.network._plain(),
                "n_rows": len(fold.rows),
                "stated_log_density": json_number(fold.stated_log_density),
                "log_density": json_number(fold.log_density),
                "rmse": by_output(fold.rmse),
                "warning_codes": list(fold.warning_codes),
            }

        options = self.options._plain()
        if not isinstance(options["folds"], int | None):  # perhaps a splitter
            options["folds"] = str(options["folds"])
        return {
            "log_density": json_number(self.log_density),
            "log_density_se": json_number(self.log_density_se),
            **{name: by_output(getattr(self, name)) for name in _OUTPUT_FIGURES},
            "level": self.level,
            "folds": [record(fold) for fold in self.folds],
            "warnings": [notice.message for notice in self.warnings],
            "warning_codes": [notice.code for notice in self.warnings],
            "n_rows": self.n_rows,
            "inputs": list(self.input_names),
            "outputs": list(self.output_names),
            "partial": self.partial,
            "options": options,
        }

    def __repr__(self) -> str:
        from mlpselect._report.assessment import assessment_text

        return assessment_text(self)

    def _repr_html_(self) -> str:
        from mlpselect._report.assessment import assessment_html

        return assessment_html(self)
