"""Fitted scikit-learn regressors as a member that gives predictions and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._errors import InputError
from mlpselect._table.maps import InputMap, OutputMap


@contextmanager
def as_input_error() -> Iterator[None]:
    """Around the caller's own code, which may raise anything."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"it raised {type(error).__name__}: {reason}.") from error


@dataclass(frozen=True, eq=False)
class EstimatorMember:
    inputs: InputMap  # which only picks columns
    output_map: OutputMap
    estimators: tuple[Any, ...]  # for the free outputs in the data's units: one, or one for each
    covariance: Floats  # of its errors, so with all of its uncertainty

    n_parameters = 0

    def outputs(self, z: Floats) -> Floats:
        with as_input_error():
            # Copies, since an estimator may work in place.
            parts = [np.asarray(each.predict(z.copy()), dtype=float) for each in self.estimators]
            values = np.column_stack(parts).reshape(len(z), len(self.covariance))
        if not np.isfinite(values).all():
            raise InputError("it predicted values that are not finite.")
        return (values - self.output_map.offset[self.output_map.free]) / self.output_map.scale

    def uncertainty(self, z: Floats) -> Floats:
        return np.zeros((len(z), *self.covariance.shape))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a yardstick is only scored: it is never kept as a model.")

    slopes = deviations = operations = record = _refuse
