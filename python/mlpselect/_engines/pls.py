"""Partial least squares."""

from __future__ import annotations

import numpy as np

from mlpselect._engines.base import Family, Request, Size
from mlpselect._engines.pls_by_output import fit_by_output
from mlpselect._engines.pls_fitting import MOST_CHOSEN_FACTORS, fit_pls, inner_folds
from mlpselect._engines.polynomial import MonomialEngine
from mlpselect._errors import InputError
from mlpselect._predictors.mixture import Mixture
from mlpselect._predictors.polynomial import FactorMember
from mlpselect._spec.regressions import PLS
from mlpselect._validation.training import TrainingSet


class PartialLeastSquares(MonomialEngine):
    spec_type = PLS
    member_type = FactorMember

    def size(self, spec: PLS, training: TrainingSet) -> Size:
        """Where the factors are still to be chosen, with the most that could be."""
        rows = training.standardised_for(spec).rows
        (n, inputs), outputs = rows.x.shape, rows.y.shape[1]
        most = min(inputs, n - 1)
        if spec.factors and 0 < most < spec.factors:
            raise InputError(
                f"factors={spec.factors} is more than the {most} that {n:,} rows of {inputs:,} "
                f"inputs allow. Ask for at most {most}, or leave factors out."
            )
        return Size(Family.LINEAR, (min(spec.factors or MOST_CHOSEN_FACTORS, most) + 1) * outputs)

    def _predictor(self, request: Request) -> Mixture:
        assert isinstance(request.spec, PLS)
        if request.spec.tuned or request.training.table.n_gaps:
            return fit_by_output(request)
        return super()._predictor(request)

    def _member_and_freedom(self, request: Request) -> tuple[FactorMember, float]:
        spec, data, table = request.spec, request.data, request.training.table
        assert isinstance(spec, PLS)
        rows = request.training.rows
        samples = table.sample_numbers[rows]
        generator = np.random.default_rng([request.seed, 4]) if request.options.shuffle else None
        return fit_pls(
            data.inputs,
            # Not the rounded rows: late factors of spectra are as small as that rounding.
            data.inputs(table.x[rows]),
            data.outputs(table.y[rows]),
            data.rows.weights,
            samples,
            inner_folds(samples, generator),
            spec.factors,
            spec.scale or spec._is_scaled,
        )


ENGINE = PartialLeastSquares()
