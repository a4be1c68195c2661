"""Maximum-likelihood fits of 1, 2, ... hidden units to a table, within a bounded set."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats
from mlpselect._core import Poll, Problem, Record, Rows, count_weights, native
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, as_notices
from mlpselect._models import as_used, kind_of
from mlpselect._models.network import NetworkMember
from mlpselect._models.training import TrainingSet, require_spanned
from mlpselect._runner.driver import run
from mlpselect._runner.plans import Job, Plan, Stage
from mlpselect._settings import Options, complete
from mlpselect._table.doubts import reading_findings
from mlpselect._table.maps import OutputMap
from mlpselect._table.reading import read_training_table
from mlpselect._table.scaling import number_rows

_USUAL_MAX_UNITS = 10
_ROWS_PER_WEIGHT = 5
_TOUCHING = 1e-6
_NOISE_RATIO = 1.25


@dataclass(frozen=True, eq=False)
class Ladder:
    members: tuple[NetworkMember, ...]  # of 1, 2, ... units
    log_likelihood: Floats  # in the data's units
    outputs: OutputMap
    noise_is_known: bool
    bound: float
    eta: float
    n_rows: int
    distinct_rows: int
    notices: tuple[Notice, ...]  # about the table
    options: Options

    def doubts_about(self, units: int) -> Iterator[Finding]:
        """Reasons not to take `units` for the true size, each with what to try."""
        member = self.members[units - 1]
        if units == len(self.members):
            yield Finding("at_max_units", units=units)
        if np.abs(member.theta).max() > self.bound * (1 - _TOUCHING):
            yield Finding("at_bound", bound=self.bound)
        if np.linalg.norm(member.layers[0][0], axis=0).min() < self.eta * (1 + _TOUCHING):
            yield Finding("at_eta", eta=self.eta)
        weights = _weights_of_one_output(member.inputs.width, units)
        if self.distinct_rows < _ROWS_PER_WEIGHT * weights:
            yield Finding("few_rows", weights=weights, distinct=self.distinct_rows)
        if self.noise_is_known:
            yield from self._doubts_about_the_noise(member)
        if not all(each.converged for each in self.members[max(units - 2, 0) : units]):
            yield Finding("not_converged.units")

    def _doubts_about_the_noise(self, member: NetworkMember) -> Iterator[Finding]:
        # With known noise, twice the objective is a chi-square of this many degrees of freedom.
        freedom = self.n_rows * len(member.covariance) - member.theta.size
        ratio = 2 * member.objective / freedom
        # Its cube root is nearly Gaussian (Wilson and Hilferty).
        beyond_chance = abs(np.cbrt(ratio) - 1) > 4 * math.sqrt(2 / (9 * freedom))
        if beyond_chance and not 1 / _NOISE_RATIO < ratio < _NOISE_RATIO:
            yield Finding("noise_mismatch", ratio=ratio)


class _BoundedFits(Job):
    @staticmethod
    def run(jobs: Sequence[Job], threads: int, poll: Poll) -> list[Record]:
        return [
            {"fits": native().bounded(**job.record["arguments"], threads=threads, progress=poll)}
            for job in jobs
        ]


def fit_ladder(
    X: Any, Y: Any, max_units: Any, noise_variance: Any, bound: float, eta: float, options: Options
) -> Ladder:
    options = replace(options, starts=as_used(options, None).starts)
    assert options.starts
    smallest = complete(1, options)
    table = read_training_table(X, Y, [smallest], options, groups=False, limits={})
    training = TrainingSet(table)
    data = training.standardised_for(smallest)
    require_spanned(smallest, data)
    distinct_rows = int(number_rows(data.rows.x).max()) + 1
    largest = complete(_largest_size(max_units, data.rows, distinct_rows), options)
    kind_of(largest, options).size(largest, data)

    known = None if noise_variance is None else _standardised_noise(noise_variance, data.outputs)
    assert largest.hidden
    problem = Problem(
        data.rows, largest.hidden, largest.activation or "tanh", 0.0, options.tolerance, known
    )
    record = {
        "arguments": {
            "largest": problem,
            "bound": bound,
            "eta": eta,
            "starts": options.starts,
            "seed": options.seed,
        },
        "cost": 1.0,
    }

    def plan() -> Plan[list[Record]]:
        (result,) = yield Stage("Fitting each size", [_BoundedFits(training.dataset, record)])
        return list(result["fits"])

    rungs = run(plan(), options)

    # The objective is minus the log-likelihood of the standardised rows, but for a constant.
    n, d = data.rows.y.shape
    left_out = d * math.log(2 * math.pi) + (d if known is None else np.linalg.slogdet(known)[1])
    constant = data.outputs.log_slope(table.y).sum() - n / 2 * left_out
    members = tuple(
        NetworkMember(
            data.inputs,
            rung["covariance"],
            (units,),
            problem.activation,
            rung["theta"],
            0 * rung["theta"],
            rung["objective"],
            converged=rung["converged"],
        )
        for units, rung in enumerate(rungs, start=1)
    )
    return Ladder(
        members=members,
        log_likelihood=constant - np.array([rung["objective"] for rung in rungs]),
        outputs=data.outputs,
        noise_is_known=known is not None,
        bound=bound,
        eta=eta,
        n_rows=n,
        distinct_rows=distinct_rows,
        notices=as_notices([*reading_findings(table), *_copied_rows(data.rows)]),
        options=options._without_executor(),
    )


def _copied_rows(rows: Rows) -> Iterator[Finding]:
    n = len(rows.x)
    if (copies := n - 1 - number_rows(np.hstack([rows.x, rows.y])).max()) > n / 20:
        yield Finding("copied_rows", copies=copies, rows=n)


def _weights_of_one_output(inputs: int, units: int) -> int:
    """The number of weights behind one output. So many can fit as many rows exactly."""
    return count_weights(inputs, (units,), 1)


def _largest_size(max_units: Any, rows: Rows, distinct_rows: int) -> int:
    inputs: int = rows.x.shape[1]

    def most_units(weights: int) -> int:
        return (weights - 1) // (inputs + 2)

    if max_units is None:
        max_units = max(1, min(_USUAL_MAX_UNITS, most_units(distinct_rows // 2)))
    size = int(checks.whole_number(1, checks.MAX_ESTIMATED_UNITS)("max_units", max_units))
    if size > (most := most_units(distinct_rows - 1)):
        advice = f"Set max_units (--max-units) to at most {most}" if most else "Get more rows"
        raise InputError(
            f"{size} unit{'s' * (size != 1)} on {inputs} input{'s' * (inputs != 1)} can fit "
            f"{distinct_rows} distinct rows exactly, with {_weights_of_one_output(inputs, size)} "
            f"weights. {advice}, or use fewer inputs or components= (--components)."
        )
    return size


def _standardised_noise(given: Any, outputs: OutputMap) -> Floats:
    d = len(outputs.offset)
    values = np.asarray(given, dtype=object)
    is_numbers = all(checks.is_whole(v) or isinstance(v, float | np.floating) for v in values.flat)
    if not is_numbers or values.shape not in ((), (d,), (d, d)):
        raise InputError(
            f"noise_variance must be a number, one number for each of the {d} output(s), or a "
            f"{d} x {d} covariance, not {given!r}."
        )
    covariance = values.astype(float) if values.ndim == 2 else np.diag(np.full(d, values, float))
    with np.errstate(all="ignore"):
        covariance = covariance[np.ix_(outputs.free, outputs.free)]
        covariance = covariance / outputs.scale / outputs.scale[:, None]
    is_symmetric = np.isfinite(covariance).all() and np.allclose(covariance, covariance.T, atol=0)
    if not is_symmetric or np.linalg.eigvalsh(covariance)[0] <= 0:
        raise InputError(
            "noise_variance must be finite and above 0 (as a matrix, symmetric and positive "
            f"definite), not {given!r}."
        )
    if not 1e-20 < (least := np.linalg.eigvalsh(covariance)[0]) < 1e20:
        raise InputError(
            f"noise_variance is {least:.1g} times the variance of the outputs. "
            "Give it in their units, squared."
        )
    return np.asarray((covariance + covariance.T) / 2)
