"""The true number of hidden units, by penalised likelihood (Rynkiewicz 2006)."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._findings import Finding, Notice, as_notices, warn_once
from mlpselect._models.network import Layer
from mlpselect._pickles import recorded
from mlpselect._settings import Options
from mlpselect._text import aligned, notice_text
from mlpselect._unit_count.ladder import Ladder, fit_ladder
from mlpselect._unit_count.penalties import Penalty, PenaltyLike
from mlpselect._unit_count.settings import (
    DEFAULT_BOUND,
    DEFAULT_ETA,
    check_penalty,
    read_unit_options,
    read_weight_set,
)

if TYPE_CHECKING:
    import pandas

# Under this lead in score, the best size is less than about seven times as likely as the next.
_CLEAR_MARGIN = 2.0


@recorded
@dataclass(frozen=True, eq=False, repr=False)
class UnitEstimate:
    """The result of `estimate_units`. Entry ``k - 1`` of each array belongs to k units.

    Attributes
    ----------
    units : int
        The estimate: the size with the highest score, or the smallest such size.
    log_likelihood : ndarray
        The maximum over the bounded set, in the data's units. It never falls as k grows.
    penalty : ndarray
    penalty_name : str
    warnings : tuple of Notice
        Messages, each with a stable `code`.
    """

    units: int
    penalty: Floats
    penalty_name: str
    warnings: tuple[Notice, ...]
    _ladder: Ladder = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", frozen(self.penalty))

    @property
    def log_likelihood(self) -> Floats:
        return frozen(self._ladder.log_likelihood)

    @property
    def score(self) -> Floats:
        """`log_likelihood` less `penalty`."""
        return frozen(self.log_likelihood - self.penalty)

    @property
    def margin(self) -> float | None:
        """The estimate's lead in score over the next best size, if there is one."""
        others = np.delete(self.score, self.units - 1)
        return float(self.score.max() - others.max()) if len(others) else None

    @property
    def n_parameters(self) -> Indices:
        return frozen(np.array([member.theta.size for member in self._ladder.members]))

    @property
    def max_units(self) -> int:
        return len(self.penalty)

    @property
    def n_rows(self) -> int:
        return self._ladder.n_rows

    @property
    def bound(self) -> float:
        return self._ladder.bound

    @property
    def eta(self) -> float:
        return self._ladder.eta

    @property
    def options(self) -> Options:
        return self._ladder.options

    @property
    def noise_covariance(self) -> Floats:
        """As given, or as estimated with `units` units: (outputs, outputs), in the data's units."""
        matrix = self._ladder.outputs.matrix
        return frozen(matrix.T @ self._ladder.members[self.units - 1].covariance @ matrix)

    def standardised_layers(self, units: int | None = None) -> list[Layer]:
        """The fit of one size (by default the estimate) as two (weights, bias) pairs.

        Weights are fan-in x fan-out. They act on standardised data, as `bound` and `eta` do.
        """
        size = self.units if units is None else units
        member = self._ladder.members[checks.whole_number(1, self.max_units)("units", size) - 1]
        return [(weights.copy(), bias.copy()) for weights, bias in member.layers]

    def with_penalty(self, penalty: PenaltyLike) -> UnitEstimate:
        """The estimate from the same fits under another penalty."""
        estimate = _decide(self._ladder, penalty)
        warn_once(estimate.warnings)
        return estimate

    def to_frame(self) -> pandas.DataFrame:
        """One row for each size, indexed by its units."""
        import pandas

        names = ("n_parameters", "log_likelihood", "penalty", "score")
        index = pandas.RangeIndex(1, self.max_units + 1, name="units")
        return pandas.DataFrame({name: np.array(getattr(self, name)) for name in names}, index)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold."""
        return {
            "units": self.units,
            "margin": self.margin,
            "penalty": self.penalty_name,
            "sizes": self.to_frame().reset_index().to_dict("records"),
            "warnings": [notice.message for notice in self.warnings],
            "warning_codes": [notice.code for notice in self.warnings],
            "n_rows": self.n_rows,
            "noise_covariance": self.noise_covariance.tolist(),
            "bound": self.bound,
            "eta": self.eta,
        }

    def __repr__(self) -> str:
        warnings = (notice_text(notice) for notice in self.warnings)
        return "\n".join([estimate_text(self), *warnings])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(repr(self))}</pre>'


def estimate_text(estimate: UnitEstimate) -> str:
    """The headline and the table, without the warnings."""
    headers = ("", "units", "weights", "log-likelihood", "gain", "penalty", "behind best")
    rows = []
    for i, behind in enumerate(estimate.score.max() - estimate.score):
        chosen, likelihood = i + 1 == estimate.units, estimate.log_likelihood
        rows.append(
            (
                "*" * chosen,
                str(i + 1),
                str(estimate.n_parameters[i]),
                f"{likelihood[i]:.2f}",
                f"{likelihood[i] - likelihood[i - 1]:.2f}" if i else "",
                f"{estimate.penalty[i]:.2f}",
                "" if chosen else f"{behind:.2f}",
            )
        )
    lines = [aligned(headers, rows)]
    noise = "known" if estimate._ladder.noise_is_known else "estimated"
    title = (
        f"{estimate.units} hidden unit{'s' * (estimate.units != 1)}, by {estimate.penalty_name} "
        f"({estimate.n_rows:,} rows, noise {noise}, bound {estimate.bound:g}, eta {estimate.eta:g})"
    )
    if estimate.units == 1:
        lines.append("The linear model is not among these; select compares it with one unit.")
    return "\n".join([title, *lines])


def estimate_units(
    X: Any,
    Y: Any,
    max_units: int | None = None,
    *,
    penalty: PenaltyLike = "bic",
    noise_variance: Any = None,
    bound: float = DEFAULT_BOUND,
    eta: float = DEFAULT_ETA,
    **options: Any,
) -> UnitEstimate:
    """Estimate how many hidden units the network behind the data has.

    Networks of one hidden layer with 1 to `max_units` units are fitted by maximum likelihood, with
    their weights held in a bounded set. The estimate has the highest log-likelihood less penalty.
    To find the network that predicts best, use `select` instead.

    Parameters
    ----------
    X, Y : array, list or frame, shapes (rows, inputs) and (rows,) or (rows, outputs)
    max_units : int, optional
        By default 10, or fewer if the weights would outnumber half the distinct rows.
    penalty : {"bic", "hannan-quinn", "aic"} or callable
        For q weights and n rows: (q/2) log n, q log log n, q, or ``penalty(k, n)`` for k units.
    noise_variance : float, sequence or matrix, optional
        The noise's known variance, one for each output, or its covariance, in the data's units
        (under a transform, in its units). By default a full covariance is estimated.
    bound : float
        No weight or bias is larger in size, on standardised data.
    eta : float
        The least norm of each unit's input weights, on standardised data.
    **options
        Those of `fit`, such as `starts`, `seed`, `threads`, `activation` and `components`, except
        that there is no prior or decay and the noise is Gaussian.

    Returns
    -------
    UnitEstimate

    Warns
    -----
    SelectionWarning
        If the penalty breaks the conditions for consistency, if the estimate is `max_units` or
        barely leads, or if its fit touches the bounds, has few rows or did not converge.

    References
    ----------
    J. Rynkiewicz, "Consistent estimation of the architecture of multilayer perceptrons", 2006.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(400, 2))
    >>> y = np.tanh(2 * x[:, 0]) - np.tanh(x[:, 0] + 2 * x[:, 1]) + rng.normal(0, 0.1, 400)
    >>> estimate_units(x, y, 4).units
    2
    """
    check_penalty(penalty)
    bound, eta = read_weight_set(bound, eta)
    ladder = fit_ladder(X, Y, max_units, noise_variance, bound, eta, read_unit_options(options))
    estimate = _decide(ladder, penalty)
    warn_once(estimate.warnings)
    return estimate


def _decide(ladder: Ladder, given: PenaltyLike) -> UnitEstimate:
    penalty = Penalty(given, [member.theta.size for member in ladder.members])
    values = penalty.values(ladder.n_rows)
    scores = ladder.log_likelihood - values
    units, *others = (int(i) + 1 for i in np.argsort(-scores, kind="stable"))
    findings = list(ladder.doubts_about(units))
    if others and (margin := scores[units - 1] - scores[others[0] - 1]) < _CLEAR_MARGIN:
        findings.append(Finding("close_call", units=units, rival=others[0], margin=margin))
    if broken := penalty.broken_conditions(ladder.n_rows):
        findings.append(Finding("penalty", reasons="; ".join(broken)))
    return UnitEstimate(units, values, penalty.title, ladder.notices + as_notices(findings), ladder)
