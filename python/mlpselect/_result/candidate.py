"""One candidate's results, and the criteria besides U."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._core import native
from mlpselect._findings import Flag
from mlpselect._fitted.model import Model
from mlpselect._pickles import recorded
from mlpselect._spec import Spec
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores

# +1 where higher is better.
SIGNS = {"u": 1, "fresh_u": 1, "cv": -1, "aic": -1, "bic": -1, "msep": -1, "log_evidence": 1}


def weighted_errors(errors: Floats, y: Floats, table: Table) -> Floats:
    """e' inverse(Q) e for each row of `y`, with Q the covariance of the table's outputs.

    A row with gaps counts what it has, scaled up to all outputs.
    """
    if table.has_many_outputs:  # whose covariance has no inverse
        return np.asarray(np.nansum((errors / table.output_scale) ** 2, axis=1))
    free = table.free_outputs
    scale, gaps = table.output_scale[free], np.isnan(y[:, free])
    own = native().distances(errors[:, free] / scale, table.output_covariance)
    return np.asarray(own / (~gaps).mean(axis=1))


def cv(scores: Scores) -> float:
    tally = scores.tally
    y = tally.table.y[tally.entry_rows]
    return tally.mean(tally.by_row(weighted_errors(scores.errors, y, tally.table)))


def aic(log_likelihood: float, n_parameters: int) -> float:
    return -2 * log_likelihood + 2 * n_parameters


def bic(log_likelihood: float, n_parameters: int, n_rows: int) -> float:
    return -2 * log_likelihood + n_parameters * math.log(n_rows)


@recorded
@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Candidate:
    """A candidate and its scores, in the data's units. A figure that was not computed is None.

    Attributes
    ----------
    network : Network, Polynomial, PLS or GaussianProcess
    label : str
        Its size, and whatever else sets it apart from the other candidates.
    n_parameters : int
    complexity : int
        Its place among the candidates, from 0 for the simplest. Yardsticks come last.
    u, u_se : float
        Mean log predictive density of the held-out rows (higher is better), and its standard error.
    gap, gap_se : float
        How far U is below the highest, and the standard error of that paired difference.
        In a table where only some have warm scores, it is the gap in fresh U.
    fresh_u, fresh_u_se : float
        U with everything refitted from scratch on each fold: what to expect on new rows.
    fresh_gap, fresh_gap_se : float
        The same gap for fresh U, which decides.
    cv, msep : float
        Mean squared error, in units of the outputs' covariance, of held-out and of test rows.
    aic, bic : float
        At the best mode. Not defined under the evidence prior.
    log_evidence, effective_parameters : float
        Under the evidence prior.
    test_log_density : float
        Mean over the test rows.
    rmse, fresh_rmse, test_rmse : ndarray, shape (outputs,)
    rows : ndarray
        The 0-based positions, in the caller's table, of the rows that were scored.
    pointwise_u, held_out_predictions : ndarray
        For each of `rows`, averaged over repeated folds.
    flags : tuple of Flag
        Stable codes, each with a `message`.
    model : Model
        Fitted to all rows.
    """

    network: Spec
    label: str
    n_parameters: int | None
    complexity: int | None = None
    flags: tuple[Flag, ...] = ()
    model: Model | None = None
    u: float | None = None
    u_se: float | None = None
    gap: float | None = None
    gap_se: float | None = None
    fresh_u: float | None = None
    fresh_u_se: float | None = None
    fresh_gap: float | None = None
    fresh_gap_se: float | None = None
    cv: float | None = None
    aic: float | None = None
    bic: float | None = None
    msep: float | None = None
    log_evidence: float | None = None
    effective_parameters: float | None = None
    test_log_density: float | None = None
    rmse: Floats | None = None
    fresh_rmse: Floats | None = None
    test_rmse: Floats | None = None
    rows: Indices | None = None
    pointwise_u: Floats | None = None
    held_out_predictions: Floats | None = None
    _scores: Scores | None = None
    _fresh: Scores | None = None

    @property
    def warm_u(self) -> float | None:
        """`u`, if its refits started from the fit to all rows."""
        return None if self._scores is None or self._scores.is_fresh else self.u

    def __repr__(self) -> str:
        score = "not scored" if self.u is None else f"U {self.u:.3f} ± {self.u_se:.3f}"
        fresh = "" if self.fresh_u is None else f", fresh U {self.fresh_u:.3f}"
        flags = f", flags: {', '.join(self.flags)}" if self.flags else ""
        size = f", {self.n_parameters} weights" if self.n_parameters else ""
        return f"<Candidate: {self.label}{size}, {score}{fresh}{flags}>"
