"""All that a model knows. `Model` is its public face, and a model file is its written form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mlpselect._arrays import Deferred, Floats
from mlpselect._errors import InputError
from mlpselect._fitted.calibration import Calibration
from mlpselect._models.predictor import Mixture
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.schema import Schema
from mlpselect._table.values import CLEAR_GAP

if TYPE_CHECKING:
    from mlpselect._fitted.domain import DistanceParts, Domain
    from mlpselect._fitted.equation import Equation

NEW_LEVEL = 2.0  # the distance of a level that training did not have


@dataclass(frozen=True, eq=False)
class Trained:
    spec: Spec  # the leading member's
    options: Options
    inputs: Schema
    used_inputs: tuple[int, ...]  # the columns that new data must have
    outputs: Schema
    predictor: Mixture
    n_rows: int
    log_likelihood: float
    fingerprint: str  # of the training table
    calibration: Deferred[Calibration]
    domain: Deferred[Domain]
    # Earlier releases kept none of these.
    span: Floats | None = None  # of each encoded column, by which codes for "missing" show
    runs: Floats | None = None  # if any failed: the encoded inputs of all, and then 1 for those
    has_inferred_limits: bool = False
    equations: Deferred[tuple[Equation, ...]] | None = None

    def __post_init__(self) -> None:
        if any(self.inputs.levels) and self.predictor.any_level is None:
            from mlpselect._table.missing import AnyLevel

            predictor = replace(self.predictor, any_level=AnyLevel(self.inputs.categories))
            object.__setattr__(self, "predictor", predictor)

    @cached_property
    def plausible(self) -> Floats:
        """Like `span`: the values between which none is a code."""
        assert self.span is not None
        return np.asarray(self.span + np.ptp(self.span, axis=0) * [[-CLEAR_GAP], [CLEAR_GAP]])

    def read_inputs(self, X: object, what: str = "X") -> Floats:
        gaps = self.predictor.input_law is not None
        return self.inputs.read(X, what, self.used_inputs, gaps=gaps)

    def distance(self, x: Floats) -> Floats:
        return np.asarray(np.max(list(self.distance_parts(x).ratios.values()), axis=0))

    def distance_parts(self, x: Floats) -> DistanceParts:
        """A filled row need not look like any real one, so only some parts can judge it."""
        parts = self.domain.get().parts(self.predictor.filled(x))
        rows = self.predictor.lacking(x)
        for name in parts.ratios.keys() - {"t2", "constant"}:
            parts.ratios[name][rows] = 0
        parts.q[rows] = 0
        if self.predictor.any_level:
            rows = self.predictor.any_level.lacking(x)
            parts.ratios["constant"][rows] = np.maximum(parts.ratios["constant"][rows], NEW_LEVEL)
        return parts

    @property
    def known_equations(self) -> tuple[Equation, ...]:
        return self.equations.get() if self.equations else ()

    @property
    def is_reduced(self) -> bool:
        """Whether it fits components of its outputs."""
        return self.predictor.outputs.rest is not None

    def refuse_if_reduced(self, what: str, instead: str) -> None:
        if self.is_reduced:
            raise InputError(
                f"{what} is not available for a model that fits its {len(self.outputs.names):,} "
                f"outputs through components. {instead}"
            )

    @property
    def widening(self) -> Floats:
        """Calibration's factor for each free output."""
        return self.calibration.get().coverage.widening[self.predictor.outputs.free]

    def jacobian(self, x: Floats) -> Floats:
        """Rows x outputs x used inputs, with NaN for a categorical input."""
        outputs, owners = self.predictor.outputs, self.inputs.owners
        slopes = outputs.mean_slopes(self.predictor.centre(x)) @ self.predictor.slopes(x)
        jacobian = np.full((*slopes.shape[:2], len(self.inputs.names)), np.nan)
        numeric = self.inputs.is_numeric
        jacobian[:, :, owners[numeric]] = slopes[:, :, numeric]
        return jacobian[:, :, list(self.used_inputs)]


def as_fitted(trained: Trained) -> Trained:
    """The model before any transfer."""
    while original := getattr(trained.predictor, "original", None):
        trained = original
    return trained
