"""The exception and the warning that callers can catch or filter."""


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
