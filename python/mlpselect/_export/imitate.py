"""From a model to its compact imitation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Deferred, Floats
from mlpselect._core import count_weights
from mlpselect._errors import InputError
from mlpselect._export.answers import KINDS, Answers, questions_for
from mlpselect._export.students import (
    MOST_POINTS,
    ROWS_PER_WEIGHT,
    Lesson,
    Patched,
    input_map_for,
    kept_parts,
    processes,
    sizes,
    smallest_within,
)
from mlpselect._findings import Finding
from mlpselect._fitted.rebuilt import made_up_domain
from mlpselect._fitted.trained import Trained
from mlpselect._models.compact import CompactMember, Imitation
from mlpselect._models.gaussian_process import ProcessMember
from mlpselect._models.network import NetworkMember
from mlpselect._models.predictor import Mixture
from mlpselect._transfer.predictor import Transferred

_KEPT_ASIDE = 3_000  # they give each kind of row's mean square to about a tenth of itself
_SHARE_OF_THE_SPREAD = 0.15  # of the weights, at least: an interval's width needs few digits
# Intervals feel the total alone. Its division into function and noise may be this much rougher.
_ROUGHER = 4.0
_UNUSUAL = 2.0  # and the total, on rows that are unlike most new ones
_LEAST_SHARE = 1e-4  # of the variance, for either part: less makes no difference
# An export has no need of the smallest network. It aims at a loss that nobody could measure, with
# as many weights as are fitted in a second or two.
_EXPORT_LOSS, _EXPORT_WEIGHTS = 0.005, 1_000
_SPREAD_LOSS, _SPREAD_WEIGHTS = 0.02, 600


def imitate(
    trained: Trained, X: Any, loss: Any, max_weights: Any, seed: Any
) -> tuple[Trained, list[Finding]]:
    loss = checks.real_number(zero_allowed=False, most=1)("loss", loss)
    most = int(checks.whole_number(1, checks.MAX_WEIGHTS)("max_weights", max_weights))
    rng = np.random.default_rng([checks.draws_and_seed(1, seed, 1)[1], 8])
    x = None if X is None else trained.predictor.filled(trained.read_inputs(X))
    # A leverage is that of a network which will no longer be there.
    domain = replace(made_up_domain(trained.domain.get(), trained.inputs.categories), leverage=None)
    trained = replace(trained, domain=Deferred.ready(domain))
    _, lesson, answers = _lesson(trained, x, most, rng)
    width, d = lesson.inputs.width, len(trained.widening)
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
    centre = smallest_within(lesson, _as_misfit(loss), sizes(width, d, room), rng)
    ladder = sizes(width, 2 * d, most - centre.n_parameters)
    small, spec = _with_spread(trained, lesson, answers, centre, loss, ladder, rng)
    return small, list(_shortfalls(spec, loss, most))


def imitation_to_export(trained: Trained) -> tuple[Trained, Imitation]:
    """The parts that need no rows, and for the rest a network, a process on made-up points, or
    both: whichever is closest for its size. The domain stays as it is."""
    rng, predictor = np.random.default_rng(0), trained.predictor
    x, lesson, answers = _lesson(trained, None, _EXPORT_WEIGHTS, rng)
    width, d = lesson.inputs.width, len(trained.widening)
    kept = kept_parts(predictor, x[_KEPT_ASIDE:], lesson.variances[_KEPT_ASIDE:])
    added = [] if _is_standardised(predictor) else list(kept)
    lesson = replace(lesson, targets=lesson.targets - sum(w * part.centre(x) for part, w in added))
    allowed = _as_misfit(_EXPORT_LOSS)
    centre = smallest_within(lesson, allowed, sizes(width, d, _EXPORT_WEIGHTS) or [()], rng)
    best, cost = lesson, lesson.misfit(centre).max()
    patch: list[ProcessMember] = []
    for network in centre, smallest_within(lesson, allowed, [()], rng):
        if cost <= allowed or not width:
            break
        for process in processes(lesson, lesson.targets - network.outputs(lesson.z), rng):
            rest = replace(lesson, targets=lesson.targets - process.outputs(lesson.z))
            # The largest must halve the misfit to be worth its place.
            price = 2 ** (len(process.centres) / MOST_POINTS)
            if (own := price * max(rest.misfit(network).max(), allowed)) < cost:
                best, cost, centre, patch = rest, own, network, [process]
            if cost <= price * allowed:
                break
    ladder = sizes(width, 2 * d, _SPREAD_WEIGHTS) or [()]
    small, spec = _with_spread(trained, best, answers, centre, _SPREAD_LOSS, ladder, rng)
    bare = small.predictor
    added += [(replace(bare, members=(each,)), np.ones(d)) for each in patch]
    patched = Patched(bare.outputs, bare.law, bare.members, bare.shares, added)
    return replace(small, predictor=patched), spec


def _lesson(
    trained: Trained, given: Floats | None, weights: int, rng: np.random.Generator
) -> tuple[Floats, Lesson, Answers]:
    """Made-up rows, enough to fit so many weights, and what the model says of them."""
    counts = _KEPT_ASIDE, max(ROWS_PER_WEIGHT * weights, _KEPT_ASIDE)
    answers = Answers.of(trained, x := questions_for(trained, given, counts, rng))
    predictor, errors = trained.predictor, answers.errors
    maps = [] if _is_standardised(predictor) else [each.inputs for each in predictor.members]
    inputs = input_map_for(trained, maps, x[_KEPT_ASIDE:], errors[_KEPT_ASIDE:])
    lesson = Lesson(inputs, inputs(x), answers.centres, errors, answers.stretch, _KEPT_ASIDE)
    return x, lesson, answers


def _with_spread(
    trained: Trained,
    lesson: Lesson,
    answers: Answers,
    centre: NetworkMember,
    loss: float,
    ladder: list[tuple[int, ...]],
    rng: np.random.Generator,
) -> tuple[Trained, Imitation]:
    """The compact model of that centre, with a second network for its spread."""
    predictor, misfit, d = trained.predictor, lesson.misfit(centre), len(trained.widening)
    # What the imitation gets wrong is more uncertainty about the function.
    function, noise = answers.function + misfit * lesson.variances, answers.noise
    share = (function / (function + noise)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    logs = np.log(np.hstack([function + noise, share / (1 - share)]))
    # A deviation that is off by a share e costs a density e², and a variance's log is off by 2 e.
    by_row = np.where(np.arange(len(logs)) % KINDS, _UNUSUAL, 1)
    tolerances = np.outer(by_row, np.repeat([2, 2 * _ROUGHER], d)) ** 2
    lesson = replace(lesson, targets=logs, variances=tolerances, stretch=np.ones(logs.shape))
    spread = smallest_within(lesson, loss, ladder, rng)
    squares = lesson.misfit(spread)[:d]
    # The mean of a log falls short of the log of the mean by half its variance.
    gaps = (logs - spread.outputs(lesson.z))[:_KEPT_ASIDE:KINDS, :d]
    spread = replace(spread, theta=spread.theta.copy())
    spread.layers[-1][1][:d] += gaps.mean(axis=0) + gaps.var(axis=0) / 2

    typical = np.sqrt(np.diagonal(predictor.typical_noise))
    member = CompactMember(
        centre.inputs, answers.correlation * np.outer(typical, typical), centre, spread
    )
    rise = math.sqrt(1 + misfit.max())
    spec = Imitation(centre.hidden, loss=rise - 1, spread_error=math.sqrt(squares.max()))
    law, extent = predictor.input_law, trained.domain.get().extent
    if law and extent:  # in an older model, the lows or the highs may be one row's
        ends = extent.span[:, law.columns]
        lowest, highest = law.warp.forward(ends) if law.warp else ends
        law = replace(law, lowest=lowest, highest=highest)
    small = Mixture(predictor.outputs, predictor.law, (member,), np.ones(1), input_law=law)
    calibration = trained.calibration.get()
    if expected := calibration.expected:
        calibration = replace(calibration, expected=replace(expected, rmse=expected.rmse * rise))
    ready = Deferred.ready(calibration)
    return replace(
        trained, spec=spec, predictor=small, calibration=ready, runs=None, equations=None
    ), spec


def _is_standardised(predictor: Mixture) -> bool:
    """Whether a transfer makes the members read other columns than the model does."""
    return isinstance(predictor, Transferred) and (
        predictor.standardisation is not None or _is_standardised(predictor.original.predictor)
    )


def _as_misfit(loss: float) -> float:
    return (1 + loss) ** 2 - 1


def _shortfalls(imitation: Imitation, loss: float, most: int) -> Iterator[Finding]:
    if imitation.loss > loss:
        yield Finding("loose_imitation", found=imitation.loss, loss=loss, most=most)
    if imitation.spread_error**2 > loss:
        yield Finding("loose_imitation.spread", found=imitation.spread_error, most=most)
