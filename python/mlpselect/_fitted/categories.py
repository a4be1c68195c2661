"""What a reader must know of a model's inputs."""

from typing import Any

from mlpselect._findings import Notice, as_notices
from mlpselect._fitted.model import Model
from mlpselect._fitted.prediction import read_new


def categorical_inputs(model: Model) -> list[str]:
    """A file must give these as written, since they are codes and not amounts."""
    inputs = model._trained.inputs
    return [name for name, levels in zip(inputs.names, inputs.levels, strict=True) if levels]


def notices_of(model: Model, X: Any) -> tuple[Notice, ...]:
    """What predicting these rows warns of: codes, and new levels."""
    return as_notices(read_new(model._trained, X).findings)


def has_numbered_inputs(model: Model) -> bool:
    """Whether it was fitted on a frame whose column labels are whole numbers."""
    return bool(model._trained.inputs.numbered)
