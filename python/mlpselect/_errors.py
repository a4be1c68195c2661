"""The exceptions and warnings that callers can catch or filter, and how they name an option."""

import importlib
import re
from contextvars import ContextVar
from types import ModuleType

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)

_ARGUMENTS = (
    "categorical|components|confirm|criterion|drop_missing|groups|inputs|leave_out|limits|missing|"
    "noise|order|preprocess|prior|ranges|refit|shuffle|transform"
)
_FLAGS = "decimal|detection-limits|drop-missing|encoding|footer|header|join|join-layout|missing|on"
_FLAG_VALUES = r"\d+|none|all|order|half|missing|[a-z]+[\d_-][\w-]+|[A-Z][A-Z=]+|[.,](?= )"
_OPTION = rf"""(?x)(?<![\w.=-])(?:
    (?P<python>[\w.]*=?(?:\[[^][]*]|{{[^{{}}]*}}|\([^()]*\)|'\w*')|[\w.]+=?\w*)
        \ \((?P<command>--[a-z](?:'[^']*'|[^()'])*)\)
    | '[^']{{0,300}}' | "[^"]{{0,300}}"  # the user's own text
    | (?P<name>{_ARGUMENTS})=(?P<literal>'[\w+]+'|True|False|\[]|{{}}|(?![^\s,.;]))
    | --(?P<flag>{_FLAGS}|separator|sheet|transpose)(?![\w=-])(?:\ (?P<value>{_FLAG_VALUES})(?!\w))?
)"""


def for_reader(message: str) -> str:
    """The message with flags for the command line, and with arguments for Python.

    A message may give both, as in "groups=False (--groups none)". It may give either alone if the
    other follows from it: one of `_ARGUMENTS`, or a flag for reading a file.
    """
    return re.sub(_OPTION, _as_flag if ON_COMMAND_LINE.get() else _as_argument, message)


def _as_flag(found: re.Match[str]) -> str:
    if python := found["python"]:
        is_plain_word = python.isalpha() and not found["command"].startswith(f"--{python}")
        return found[0] if is_plain_word else found["command"]
    if not found["name"]:
        return found[0]
    flag, value = found["name"].replace("_", "-"), found["literal"]
    if value == "False" and flag not in ("groups", "order"):
        return f"--no-{flag}"
    value = "none" if value in ("False", "[]", "{}") else value.removeprefix("True").strip("'")
    return f"--{flag} {value}".rstrip()


def _as_argument(found: re.Match[str]) -> str:
    if not (flag := found["flag"]):
        return found["python"] or found[0]
    value = found["value"] or "True" * (flag in ("transpose", "drop-missing"))
    is_bare = value in ("", "True") or value.isdigit()
    return f"{flag.replace('-', '_')}={value if is_bare else repr(value)}"


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the place."""

    def __str__(self) -> str:
        return for_reader(super().__str__())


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
