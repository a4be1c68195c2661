"""What a reader must know of a model's inputs."""

from mlpselect._model.model import Model


def categorical_inputs(model: Model) -> list[str]:
    """A file must give these as written, since they are codes and not amounts."""
    inputs = model._trained.inputs
    return [name for name, levels in zip(inputs.names, inputs.levels, strict=True) if levels]


def has_numbered_inputs(model: Model) -> bool:
    """Whether it was fitted on a frame whose column labels are whole numbers."""
    return bool(model._trained.inputs.numbered)
