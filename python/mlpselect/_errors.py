"""The exceptions and warnings that callers can catch or filter."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the place."""


class SaturatedError(InputError):
    """Every candidate has too many weights for the rows."""


class SelectionWarning(UserWarning):
    """A result was produced, but something about it deserves a look."""


class TrainingRowsWarning(SelectionWarning):
    """A file was written from which training rows can be read."""


class RunWarning(UserWarning):
    """The result is sound, but a checkpoint could not be kept or read, or workers differ."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an ImportError that says how to install `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported ({error}). Install it with "
            f'pip install "mlpselect[{extra}]", or pip install ".[{extra}]" in a checkout.',
            name=module,
        ) from error
