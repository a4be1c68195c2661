"""Turns an object into its record, and back."""

from __future__ import annotations

from pickle import PicklingError
from typing import Any
from weakref import WeakValueDictionary

from mlpselect._errors import InputError
from mlpselect._pickles import restore
from mlpselect._pickles.kinds import UnknownError, kind_named, name_of

# Raised by a change that an older reader would misread. A new field with a default is not one.
VERSION = 2


class _Part:
    """A private object on its way into a pickle. Only there does it become a record."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce(self.value)


# A pickler keeps what it has met, so while it runs an object has one part, and is written once.
_PARTS: WeakValueDictionary[int, _Part] = WeakValueDictionary()


def reduce(value: object) -> tuple[Any, ...]:
    if (name := name_of(value)) is None:
        raise PicklingError(f"{type(value).__name__} has no record in mlpselect._pickles.kinds.")
    return restore, (VERSION, name, _with_each(_wrapped, kind_named(name).write(value)))


def read(version: int, name: str, fields: dict[str, Any]) -> Any:
    if version > VERSION:
        raise _newer(f"records of version {version}, and this one reads up to {VERSION}")
    try:
        return kind_named(name).read(_with_each(_unwrapped, fields))
    except UnknownError as error:
        raise _newer(f"{error.args[0]!r}, which this one does not know") from None


def _newer(what: str) -> InputError:
    return InputError(f"the pickle is from a newer mlpselect: it holds {what}. Upgrade mlpselect.")


def _unwrapped(value: object) -> object:
    """`copy.copy` hands the parts back as they were."""
    return value.value if isinstance(value, _Part) else value


def _wrapped(value: object) -> object:
    home = type(value).__module__
    if home.startswith("mlpselect.") and type(value).__reduce_ex__ is object.__reduce_ex__:
        return _PARTS.setdefault(id(value), _Part(value))
    return value


def _with_each(change: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_each(change, each) for key, each in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_with_each(change, each) for each in value)
    return change(value)
