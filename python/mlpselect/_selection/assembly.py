"""Puts fits together as a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Deferred, Floats
from mlpselect._engines import fold_habits, own_options
from mlpselect._engines.base import Fitted
from mlpselect._fitted.calibration import Calibration, calibrate
from mlpselect._fitted.domain_fitting import fit_domain
from mlpselect._fitted.model import Model
from mlpselect._fitted.trained import Trained
from mlpselect._predictors.gaps import log_student_of_measured
from mlpselect._predictors.mixture import Mixture
from mlpselect._runner.runner import Runner
from mlpselect._selection.further_tests import forward_folds
from mlpselect._selection.refits import Contender, refit_on_folds
from mlpselect._spec.blend import BlendOf
from mlpselect._spec.candidates import Network, Spec
from mlpselect._spec.options import Options
from mlpselect._table.maps import MeanMap
from mlpselect._table.missing import fit_input_law
from mlpselect._table.table import Table
from mlpselect._validation.fold_loop import FoldLoop
from mlpselect._validation.folds import Folds, fresh_folds
from mlpselect._validation.scores import Scores
from mlpselect._validation.smearing import is_off_centre


def assemble(
    table: Table,
    options: Options,
    fitted: Sequence[Fitted],
    shares: Sequence[float] = (1.0,),
    fresh: Scores | None = None,
    held_out: Scores | None = None,
) -> Model:
    """`fitted` share one output transform and noise law, and the first leads.

    `fresh` are the mixture's own scores on fresh folds. Without them there must be one network,
    and its folds are run when intervals are first asked for; or now, if its mean differs from its
    centre and there are no other `held_out` scores to show by how much.
    """
    leader, specs = fitted[0], [each.spec for each in fitted]
    options = own_options(leader.spec, options)
    predictor = (
        Mixture.of([e.predictor for e in fitted], shares) if fitted[1:] else leader.predictor
    )
    outputs = replace(predictor.outputs, mean=MeanMap.plain(table.y.shape[1]))
    if isinstance(leader.spec, BlendOf) or is_off_centre(predictor, table):
        if (held_out := fresh or held_out) is None:
            held_out = _scores_on_new_folds(table, leader.spec, options)
            fresh = None if forward_folds(table) else held_out
        outputs = held_out.with_mean(outputs)
    predictor = replace(predictor, outputs=outputs)
    if table.is_filled is not None:
        is_read = np.isin(table.inputs.owners, table.input_columns(*specs))
        law = fit_input_law(table.given_x, table.inputs, is_read) if is_read.any() else None
        predictor = replace(predictor, input_law=law)
    return Model(
        Trained(
            spec=leader.spec,
            options=options,
            inputs=table.inputs,
            used_inputs=tuple(sorted(table.input_columns(*specs))),
            outputs=table.outputs,
            predictor=predictor,
            n_rows=len(table),
            log_likelihood=log_likelihood(table, leader),
            fingerprint=table.fingerprint,
            span=None if options.missing == () else table.span,
            runs=_runs(table),
            has_inferred_limits=any(each.code == "limits_inferred" for each in table.notices),
            domain=Deferred(fit_domain, table, specs, predictor.members[0]),
            calibration=Deferred(calibrate, fresh)
            if fresh
            else Deferred(calibrate_on_new_folds, table, leader.spec, options),
        )
    )


def _runs(table: Table) -> Floats | None:
    if table.failed is None or not len(table.failed):
        return None
    has_failed = np.repeat([0, 1], [len(table), len(table.failed)])
    return np.column_stack([np.vstack([table.x, table.failed]), has_failed])


def log_likelihood(table: Table, fitted: Fitted) -> float:
    rows, member = fitted.data.rows, fitted.predictor.members[0]
    if isinstance(fitted.spec, Network) or member.inputs is fitted.data.inputs:
        errors, noise = rows.y - member.outputs(rows.x), member.covariance
    else:  # its engine made inputs of its own, as PLS does
        errors, noise = rows.y - fitted.predictor.centre(table.x), fitted.predictor.typical_noise
    freedom = fitted.predictor.law.noise_freedom
    densities = log_student_of_measured(errors, noise, freedom, np.isnan(rows.y))
    return float(rows.weights @ (densities + fitted.data.outputs.log_slope(table.y)))


def calibrate_on_new_folds(table: Table, spec: Spec, options: Options) -> Calibration:
    return calibrate(_scores_on_new_folds(table, spec, options, forward_folds(table)))


def _scores_on_new_folds(
    table: Table, spec: Spec, options: Options, folds: Folds | None = None
) -> Scores:
    options = replace(options, checkpoint=None, time_budget=None)
    folds = folds or fresh_folds(table, options, fold_habits([spec], options))
    loop = FoldLoop(table, folds, options.seed)
    label, runner = "Calibrating intervals", Runner(options)
    (refitted,) = refit_on_folds(loop, [Contender(spec)], options, runner, label, is_check=True)
    return refitted.scores
