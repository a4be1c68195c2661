"""Gaussian processes, one for each output. cpp/core/models/gaussian_process has their kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._core import Record, native
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.predictor import Member, Mixture
from mlpselect._models.program import (
    Pairs,
    Spread,
    Values,
    join,
    matern,
    offsets_of,
    ramp_values,
    rough_matern,
    squared_exponential,
)
from mlpselect._models.training import Standardised
from mlpselect._settings import Options
from mlpselect._spec import Spec

if TYPE_CHECKING:
    from mlpselect._core.bindings import CoreProcess

HYPERPARAMETERS = ("length_scale", "signal_std", "noise_std")
_EXTREME = 1e30  # in standardised units: far past any fit, and short of overflow in the kernel


@dataclass(frozen=True, repr=False, kw_only=True)
class GaussianProcess(Spec):
    """A candidate Gaussian process (kriging), with a length scale for each input.

    Each output has hyperparameters of its own. Those left as None are estimated from the marginal
    likelihood under weak priors, which also chooses between the Matérn 5/2 kernel and the squared
    exponential. A saved or exported Gaussian process holds its training rows.

    Parameters
    ----------
    length_scale : float or sequence of float, optional
        In the inputs' units: one for all, or one for each input (each component, if reduced).
        Given these, the kernel is Matérn 5/2.
    signal_std, noise_std : float or sequence of float, optional
        The standard deviations of the function and of the noise, in the units of the outputs after
        any `transform`: one for all, or one for each output. `noise_std` may be 0.
    curves : bool
        Learn a monotone curve for each input, such as a log or a threshold, and add a rougher
        kernel. All hyperparameters are then estimated.
    inputs, components, reduction, preprocess, transform : optional
        As for `Network`.

    Examples
    --------
    >>> print(GaussianProcess())
    Gaussian process
    """

    _engine = "gaussian_process"
    _other_words = ("gp",)

    length_scale: float | Sequence[float] | None = None
    signal_std: float | Sequence[float] | None = None
    noise_std: float | Sequence[float] | None = None
    curves: bool = False
    inputs: tuple[str | int, ...] | None = None
    components: int | str | None = None
    reduction: str | None = None
    preprocess: tuple[str, ...] | None = None
    transform: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for name in HYPERPARAMETERS:
            check = checks.real_number(zero_allowed=name == "noise_std", most=checks.MAX_MAGNITUDE)
            if checks.is_list(value := getattr(self, name)):
                values = checks.at_most(checks.MAX_COLUMNS, name, value)
                object.__setattr__(self, name, tuple(check(name, each) for each in values))
            elif value is not None:
                object.__setattr__(self, name, check(name, value))
            if value is not None and self.curves:
                raise InputError(f"curves=True estimates all hyperparameters. Leave {name} out.")
        object.__setattr__(self, "curves", checks.yes_or_no("curves", self.curves))
        super().__post_init__()

    @property
    def _in_a_sentence(self) -> str:
        return f"the {self}"

    def __str__(self) -> str:
        given = [
            f"{name} {_shown(value)}"
            for name in HYPERPARAMETERS
            if (value := getattr(self, name)) is not None
        ]
        return (
            "Gaussian process"
            + " with curves" * self.curves
            + (f" ({', '.join(given)})" if given else "")
        )


def _shown(value: float | tuple[float, ...]) -> str:
    if not isinstance(value, tuple):
        return f"{value:g}"
    return "/".join(f"{each:g}" for each in value[:3]) + "/..." * (len(value) > 3)


@dataclass(frozen=True, eq=False)
class ProcessMember(Member):
    """For each output, the mean of a process for each draw of its hyperparameters."""

    kind = "gaussian_process"
    centres: Floats  # the training rows' inputs, or the inducing rows'
    constant_variance: float
    # These three are outputs x draws x their own axis.
    logs: Floats  # of the length scales, the signal's deviation, the noise's, and any curves'
    coefficients: Floats
    centre_weights: Floats
    converged: bool = True
    are_smooth: Floats | None = None  # for each output, 1 if its kernel is the squared exponential
    ramps: Floats | None = None  # of curves: for each, its input, its two knots and its mean

    def faults(self) -> Iterator[tuple[str, str]]:
        if not 0 <= self.constant_variance <= 1:
            yield "constant_variance", "from 0 to 1"
        if not self.logs.shape[:2] == self.coefficients.shape[:2] == self.centre_weights.shape[:2]:
            yield "logs", "of the same outputs and draws as the coefficients"
        with np.errstate(all="ignore"):
            logs = {"logs": self.logs, "centre_weights": np.log(self.centre_weights)}
        for name, values in logs.items():
            if not (abs(values) <= 2 * math.log(_EXTREME)).all():
                yield name, "moderate"
        if (abs(self.centres) > _EXTREME).any():
            yield "centres", "moderate"

    @property
    def n_parameters(self) -> int:
        """Each output has its hyperparameters and a mean."""
        return int(self.logs.shape[2] + 1) * len(self.logs)

    @property
    def held_rows(self) -> Floats:
        return self.centres

    def disclosure(self, *, with_spread: bool) -> str:
        return (
            f"A Gaussian process holds its training rows: the inputs of {len(self.centres):,} rows "
            "are in this file, and their outputs can be worked out from it."
        )

    def hyperparameters(self) -> tuple[Floats, Floats]:
        """Where they were drawn, the geometric mean of the draws."""
        values = np.exp(self.logs.mean(axis=1))[:, : self.inputs.width + 2]
        return values[:, :-2], values[:, -2:]

    def program(self, z: Values) -> Values:
        return self._of_each_draw(z).fold("add", len(self.logs)) / len(self.logs[0])

    def spread_program(self, z: Values, pairs: Pairs) -> Spread:
        outputs, draws, _ = self.logs.shape

        def variance(j: int, k: int) -> Values:
            if not pairs.is_needed[j]:
                return z.program.values(0.0)
            process, terms = self.process(j, k), self._terms(z, j, k)
            size = math.exp(2 * self.logs[j, k, self.inputs.width])
            prior = sum(variance for _, variance in terms) + self.constant_variance
            if self.ramps is None and not self._is_smooth(j):  # a page then factorises by itself
                noise = math.exp(2 * self.logs[j, k, -1]) / self.centre_weights[j, k]
                nugget = (noise + native().PROCESS_JITTER * prior) / size
                rates = np.diag(process.to_coordinates())
                tables = self.centres, rates, nugget, [self.constant_variance / size]
                return prior - terms[0][0].then("explained", 1, *tables) * size
            to_rows = reduce(add, (shape * variance for shape, variance in terms))
            own = z.program.values(prior)
            if self.ramps is not None:
                features, of_rows = self._features(z, process)
                to_rows, own = to_rows + features @ of_rows.T, own + features.dot(features)
            explained = (to_rows + self.constant_variance) @ process.inverse_factor()
            return own - explained.dot(explained)

        variances = join([variance(j, k) for k, j in np.ndindex(draws, outputs)])("max", 0)
        offsets = offsets_of(self._of_each_draw(z), outputs)
        sizes = ((variances + offsets * offsets).fold("add", outputs) / draws)("sqrt")
        return pairs.outer(sizes) * pairs.correlation(self.covariance), None

    def process(self, output: int, draw: int) -> CoreProcess:
        """One output's process at one draw of its hyperparameters."""
        return native().Process(self.record(), output, draw)

    def _is_smooth(self, output: int) -> bool:
        return self.are_smooth is not None and bool(self.are_smooth[output])

    def _of_each_draw(self, z: Values) -> Values:
        """The outputs' means, draw after draw."""

        def mean(j: int, k: int) -> Values:
            own = self.coefficients[j, k, :, None]
            parts = [shape @ (own * variance) for shape, variance in self._terms(z, j, k)]
            if self.ramps is not None:
                features, of_rows = self._features(z, self.process(j, k))
                parts.append(features @ (of_rows.T @ own))
            total: Values = reduce(add, parts) + self.constant_variance * own.sum()
            return total

        return join([mean(j, k) for k, j in np.ndindex(self.logs.shape[1::-1])])

    def _terms(self, z: Values, j: int, k: int) -> list[tuple[Values, float]]:
        """Each term that depends on a distance: its correlation with the rows, and its variance."""
        p, logs = self.inputs.width, self.logs[j, k]
        if self.ramps is None:
            shape = squared_exponential if self._is_smooth(j) else matern
            return [(shape(z, self.centres, np.exp(logs[:p])), math.exp(2 * logs[p]))]
        process, values = self.process(j, k), ramp_values(z, self.ramps)
        to_coordinates, rows = process.to_coordinates(), process.coordinates()
        first, second = slice(p), slice(p, 2 * p)
        shapes = (
            matern(values @ to_coordinates[:, first], rows[:, first], np.full(p, math.sqrt(5))),
            rough_matern(values @ to_coordinates[:, second], rows[:, second]),
        )
        return list(zip(shapes, np.exp(2 * logs[[p, 2 * p + 2]]).tolist(), strict=True))

    def _features(self, z: Values, process: CoreProcess) -> tuple[Values, Floats]:
        """Those whose products are a curved process's other terms: of z, and of the rows."""
        assert self.ramps is not None
        own = slice(2 * self.inputs.width, None)
        values = ramp_values(z, self.ramps) @ process.to_coordinates()[:, own]
        return values, process.coordinates()[:, own]


class GaussianProcessKind(Kind):
    spec_type = GaussianProcess
    member_type = ProcessMember
    repeats_folds = False

    def size(self, spec: GaussianProcess, data: Standardised) -> Size:
        _given(spec, data)
        if (inputs := data.inputs.width) > checks.MAX_PROCESS_INPUTS:
            raise InputError(
                f"a Gaussian process takes at most {checks.MAX_PROCESS_INPUTS:,} inputs, not "
                f"{inputs:,}. Use components= (--components)."
            )
        count = (3 + native().PROCESS_RAMPS) * inputs + 5 if spec.curves else inputs + 3
        return Size(Family.GAUSSIAN_PROCESS, count * len(data.outputs.free))

    def settings(
        self, spec: GaussianProcess, data: Standardised, options: Options, is_light: bool
    ) -> Record:
        return _given(spec, data) | {"is_light": is_light, "curves": spec.curves}

    def brief_settings(self, is_light: bool) -> Record:
        return {"is_brief": True}

    def findings(self, predictor: Mixture, unconverged_share: float | None) -> Iterator[Finding]:
        if any(isinstance(m, ProcessMember) and not m.converged for m in predictor.members):
            yield Finding("not_converged.process")


def _given(spec: GaussianProcess, data: Standardised) -> Record:
    """The hyperparameters that the candidate fixes: by encoded column, component or output."""
    table, given = data.table, {}
    if spec.length_scale is not None and isinstance(spec.components, int):
        count = max(spec.components, data.inputs.width)  # with any inputs beside a spectrum
        given["length_scales"] = _each(spec, "length_scale", count, "component")
    elif spec.length_scale is not None:
        chosen, by_input = table.input_columns(spec), np.ones(len(table.inputs.names))
        by_input[chosen] = _each(spec, "length_scale", len(chosen), "input")
        given["length_scales"] = by_input[table.inputs.owners]
    for name in ("signal_std", "noise_std"):
        if getattr(spec, name) is not None:
            given[name] = _each(spec, name, len(table.outputs.names), "output")[data.outputs.free]
    return given


def _each(spec: GaussianProcess, name: str, count: int, thing: str) -> Floats:
    value = getattr(spec, name)
    if isinstance(value, tuple) and len(value) != count:
        raise InputError(
            f"{name} must be one number, or one for each {thing}: {count:,}, not {len(value):,}."
        )
    return np.full(count, value)
