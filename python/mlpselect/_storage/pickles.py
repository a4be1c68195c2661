"""Writes and reads the arguments of `restore` in a pickle. docs/file-format.md describes them."""

from __future__ import annotations

import io
from pickle import PicklingError
from typing import Any

from mlpselect._errors import InputError
from mlpselect._storage.container import Container, DamageError
from mlpselect._storage.converter import Fields, NewerError
from mlpselect._storage.result_records import RESULTS, SHARED

CONTAINER = Container("result", 2)


def write(value: object) -> tuple[int, str, Fields]:
    """The version, the record's name, and its container with the objects left to the pickler."""
    aside: list[Any] = []
    try:
        tree = RESULTS.write(value, aside, SHARED)
    except TypeError as error:
        raise PicklingError(str(error)) from error
    return CONTAINER.version, tree["record"], {"container": CONTAINER.pack(tree), "aside": aside}


def read(version: int, name: str, fields: Fields) -> Any:
    try:
        if version > CONTAINER.version:
            raise NewerError(f"records of version {version}")
        if version < CONTAINER.version:
            from mlpselect._storage.migrations.records import from_version_1

            return from_version_1(name, fields)
        return RESULTS.read(CONTAINER.unpack(io.BytesIO(fields["container"]))[1], fields["aside"])
    except NewerError as error:
        raise InputError(f"the pickle cannot be opened: {error}") from None
    except DamageError as error:
        raise InputError(f"the pickle is damaged: {error}. Copy it again.") from None
