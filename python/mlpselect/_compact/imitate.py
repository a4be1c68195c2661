"""From a model to its compact imitation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect import _limits as limits
from mlpselect._arrays import Floats
from mlpselect._compact.ladder import ROWS_PER_WEIGHT, Lesson, sizes, smallest_within
from mlpselect._compact.questions import questions_for
from mlpselect._compact.reading import input_map_for
from mlpselect._core.problem import count_weights
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._lazy import Deferred
from mlpselect._model.trained import Trained
from mlpselect._model.transfer.predictor import Transferred
from mlpselect._predictors.compact import CompactMember
from mlpselect._predictors.mixture import Mixture
from mlpselect._spec.candidates import Spec
from mlpselect._spec.compact import Imitation

_KEPT_ASIDE = 2_000  # they give each kind of row's mean square to about a tenth of itself
_SHARE_OF_THE_SPREAD = 0.15  # of the weights, at least: an interval's width needs few digits
_ROWS_AT_ONCE = 1_000
# Intervals feel the total alone. Its division into function and noise may be this much rougher.
_ROUGHER = 4.0
_LEAST_SHARE = 1e-4  # of the variance, for either part: less makes no difference


def imitate(
    trained: Trained, X: Any, loss: Any, max_weights: Any, seed: Any
) -> tuple[Trained, list[Finding]]:
    loss = checks.real_number(zero_allowed=False, most=1)("loss", loss)
    most = int(checks.whole_number(1, limits.MAX_WEIGHTS)("max_weights", max_weights))
    rng = np.random.default_rng([checks.draws_and_seed(1, seed, 1)[1], 8])
    x = None if X is None else trained.predictor.filled(trained.read_inputs(X))
    small = _under_its_transfers(trained, x, loss, most, rng)
    return small, list(_shortfalls(small.spec, loss, most))


def _under_its_transfers(
    trained: Trained, x: Floats | None, loss: float, most: int, rng: np.random.Generator
) -> Trained:
    """A transfer is linear, so it is kept as it is, around the imitation of the original."""
    moved = trained.predictor
    if not isinstance(moved, Transferred):
        return _imitation(trained, x, loss, most, rng)
    x = None if x is None else moved.as_original(x)
    small = _under_its_transfers(moved.original, x, loss, most, rng)
    is_shared = trained.domain.get() is moved.original.domain.get()
    return replace(
        trained,
        spec=small.spec,
        predictor=replace(
            moved, original=small, members=small.predictor.members, shares=small.predictor.shares
        ),
        domain=small.domain if is_shared else trained.domain,
    )


def _imitation(
    trained: Trained, given: Floats | None, loss: float, most: int, rng: np.random.Generator
) -> Trained:
    predictor, d = trained.predictor, len(trained.widening)
    count = max(ROWS_PER_WEIGHT * most, _KEPT_ASIDE)
    x, is_held_out = questions_for(trained, given, _KEPT_ASIDE, count, rng)
    centres, function, noise, correlation = _answers(predictor, x)
    variances = function + predictor.law.variance_factor * noise
    inputs = input_map_for(predictor, x[_KEPT_ASIDE:], variances[_KEPT_ASIDE:])
    z, width = inputs(x), inputs.width

    least, least_of_spread = (
        min(count_weights(width, hidden, outputs) for hidden in [(), (1,)])
        for outputs in (d, 2 * d)
    )
    if most < least + least_of_spread:
        raise InputError(
            f"max_weights={most} is too few: the smallest imitation of this model has "
            f"{least + least_of_spread:,} weights."
        )
    room = max(most - max(round(_SHARE_OF_THE_SPREAD * most), least_of_spread), least)
    lesson = Lesson(inputs, z, centres, variances * trained.widening**2, _KEPT_ASIDE)
    centre = smallest_within(lesson, (1 + loss) ** 2 - 1, sizes(width, d, room), rng)
    misfit = lesson.misfit(centre)
    if is_held_out:
        centre = lesson.finished(centre)

    # What the imitation gets wrong is more uncertainty about the function.
    function = function + misfit * variances
    share = (function / (function + noise)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    logs = np.log(np.hstack([function + noise, share / (1 - share)]))
    # A deviation that is off by a share e costs a density e², and a variance's log is off by 2 e.
    tolerances = np.broadcast_to(np.repeat([2, 2 * _ROUGHER], d) ** 2, logs.shape)
    lesson = Lesson(inputs, z, logs, tolerances, _KEPT_ASIDE)
    spread = smallest_within(lesson, loss, sizes(width, 2 * d, most - centre.n_parameters), rng)

    typical = np.sqrt(np.diagonal(predictor.typical_noise))
    member = CompactMember(centre, spread, correlation * np.outer(typical, typical))
    return replace(
        trained,
        spec=Imitation(
            centre.hidden,
            loss=math.sqrt(1 + misfit.max()) - 1,
            spread_error=math.sqrt(lesson.misfit(spread)[:d].max()),
        ),
        predictor=Mixture(
            predictor.outputs, predictor.law, (member,), np.ones(1), input_law=predictor.input_law
        ),
        calibration=Deferred.ready(trained.calibration.get()),
        # A leverage is that of a network which is no longer there.
        domain=Deferred.ready(replace(trained.domain.get(), leverage=None)),
    )


def _shortfalls(imitation: Spec, loss: float, most: int) -> Iterator[Finding]:
    assert isinstance(imitation, Imitation)
    if imitation.loss > loss:
        yield Finding("loose_imitation", found=imitation.loss, loss=loss, most=most)
    if imitation.spread_error**2 > loss:
        yield Finding("loose_imitation.spread", found=imitation.spread_error, most=most)


def _answers(predictor: Mixture, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each row's centre, function variance and squared noise scale, and the mean correlation."""
    by_row, total = [], np.zeros(predictor.typical_noise.shape)
    for rows in np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE):
        forecast = predictor.forecast(rows)
        whole, function = forecast.covariance(), forecast.covariance(noise=False)
        noise = np.einsum("c,ckii->ki", forecast.shares, forecast.row_noise)
        by_row.append([forecast.mean(), np.einsum("kii->ki", function), noise])
        deviations = np.sqrt(np.einsum("kii->ki", whole))
        total += (whole / deviations[:, :, None] / deviations[:, None]).sum(axis=0)
    centres, function, noise = np.concatenate(by_row, axis=1)
    return centres, function, noise, (total + total.T) / (2 * len(x))
