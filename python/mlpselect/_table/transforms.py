"""Power transforms: of outputs whose noise grows with their size, and of skewed inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._arrays import Bools, Floats
from mlpselect._table.scaling import centre_and_scale

# Between 0 and 2 the Yeo-Johnson transform covers the whole line, so it can always be inverted.
_POWERS = np.linspace(0, 2, 41)
# Yeo-Johnson bends at about one unit from zero. For an output of one sign the unit is a small part
# of its deviation, which makes the transform nearly a plain power. With both signs so sharp a bend
# would fall among the data and blow up the noise there, so the unit is the whole deviation.
_BEND_OF_ONE_SIGN = 0.1
_BEND_OF_A_LOG = 1e-3  # of the least value, so that all values lie well past it
SKEWED = 1.0  # as a log-normal quantity is whose 95% span a factor of 3.5
_FEWEST_VALUES = 4  # of a column worth evening out
MAX_EXPONENT = 700.0


@dataclass(frozen=True, eq=False)
class Transform:
    """'none', 'log', or 'yeo-johnson' of y / unit with one power for each output."""

    kind: str
    power: Floats
    unit: Floats

    @property
    def is_linear(self) -> Bools:
        """For each column."""
        return np.asarray((self.power == 1) & (self.kind != "log"))

    def of_column(self, j: int) -> Transform:
        return Transform(self.kind, self.power[[j]], self.unit[[j]])

    def forward(self, y: Floats) -> Floats:
        if self.kind == "none":
            return y
        if self.kind == "log":
            return np.log(np.where(y <= 0, 1, y))  # log_slope gives such rows no density
        power = self._power_at(y)
        logs = np.log1p(np.abs(y) / self.unit)
        grown = np.expm1(np.minimum(power * logs, MAX_EXPONENT / 2))
        bent = np.where(power > 0, grown / np.where(power > 0, power, 1), logs)
        return np.asarray(np.sign(y) * bent)

    def inverse(self, t: Floats) -> Floats:
        if self.kind == "none":
            return t
        if self.kind == "log":
            return np.exp(np.minimum(t, MAX_EXPONENT))
        power, size = self._power_at(t), np.abs(t)
        logs = np.where(power > 0, np.log1p(power * size) / np.where(power > 0, power, 1), size)
        logs = np.minimum(logs, MAX_EXPONENT - np.log(np.maximum(self.unit, 1)))
        return np.asarray(np.sign(t) * np.expm1(logs) * self.unit)

    def log_slope(self, y: Floats) -> Floats:
        if self.kind == "none":
            return np.zeros_like(y)
        if self.kind == "log":
            return np.where(y > 0, -self.forward(y), -np.inf)
        logs = np.log1p(np.abs(y) / self.unit)
        return np.asarray((self._power_at(y) - 1) * logs - np.log(self.unit))

    def _power_at(self, values: Floats) -> Floats:
        return np.where(values >= 0, self.power, 2 - self.power)


def fit_unskewing(x: Floats) -> Transform | None:
    """For inputs: a power for each clearly skewed column, and 1 for the others, if there is one."""
    power, unit = np.ones((2, x.shape[1]))
    for j, given in enumerate(x.T):
        column = given[~np.isnan(given)]
        if len(np.unique(column)) < _FEWEST_VALUES or abs(skewness(column)) < SKEWED:
            continue
        # A quantity that is never negative may span decades, so it bends at its least value.
        unit[j] = (
            column[column > 0].min()
            if column.min() >= 0
            else centre_and_scale(column[:, None])[1][0]
        )
        power[j] = _best_powers(column[:, None], unit[[j]])[0]
    return (
        Transform("yeo-johnson", power, np.where(power == 1, 1, unit))
        if (power != 1).any()
        else None
    )


def skewness(values: Floats) -> float:
    centre, scale = centre_and_scale(values[:, None])
    return float(np.mean(((values - centre) / scale) ** 3))


def fit_transforms(kinds: Sequence[str], y: Floats) -> Transform:
    """One for each output, as Yeo-Johnson powers: 1 changes nothing, and 0 is a log."""
    fitted, own = fit_transform("yeo-johnson", y), np.array(kinds)
    power = np.select([own == "none", own == "log"], [1.0, 0.0], fitted.power)
    unit = np.where(own == "log", _BEND_OF_A_LOG * np.nanmin(y, axis=0), fitted.unit)
    return Transform("yeo-johnson", power, unit)


def fit_transform(kind: str, y: Floats) -> Transform:
    """Yeo-Johnson takes, for each output, the power under which it is most nearly Gaussian."""
    ones = np.ones(y.shape[1])
    if kind != "yeo-johnson":
        return Transform(kind, ones, ones)
    scale = centre_and_scale(y)[1]
    both_signs = (y < 0).any(axis=0) & (y > 0).any(axis=0)
    unit = np.where(scale > 0, np.where(both_signs, 1, _BEND_OF_ONE_SIGN) * scale, 1)
    return Transform(kind, _best_powers(y, unit), unit)


def _best_powers(y: Floats, unit: Floats) -> Floats:
    def best(column: Floats, unit: float) -> float:
        values = column[~np.isnan(column), None]
        trials = Transform("yeo-johnson", _POWERS, np.full(len(_POWERS), unit))
        spread = centre_and_scale(trials.forward(values))[1]
        slopes = trials.log_slope(values).mean(axis=0)
        return float(_POWERS[np.argmax(slopes - np.log(np.where(spread > 0, spread, 1)))])

    return np.array(list(map(best, y.T, unit)))
