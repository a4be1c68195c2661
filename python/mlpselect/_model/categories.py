"""The inputs that a file must give as written, since they are codes and not amounts."""

from mlpselect._model.model import Model


def categorical_inputs(model: Model) -> list[str]:
    inputs = model._trained.inputs
    return [name for name, levels in zip(inputs.names, inputs.levels, strict=True) if levels]
