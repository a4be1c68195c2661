"""Where a batch's models go."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlpselect._errors import InputError

_EXTENSION = ".model"
_TABLE_EXTENSION = re.compile(r"\.[A-Za-z]{3,4}$")


def model_paths(folder: str | os.PathLike[str], names: Sequence[tuple[str, str]]) -> list[Path]:
    """A file of its own for each (table, targets). Makes the folder, or refuses it."""
    try:
        (place := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=place):
            pass
    except OSError as error:
        raise InputError(
            f"the folder for models, {os.fspath(folder)!r}, cannot be written: {error.strerror}."
        ) from None
    several_sets = len({targets for _, targets in names}) > 1
    paths, taken = [], set()
    for table, targets in names:
        stem = _TABLE_EXTENSION.sub("", Path(table).name) + f"-{targets}" * several_sets
        stem = re.sub(r"[^\w.-]+", "_", stem).strip(".").encode()[:200].decode(errors="ignore")
        name, copies = stem or "model", 1
        while name.casefold() in taken:  # some file systems ignore case
            name = f"{stem}-{(copies := copies + 1)}"
        taken.add(name.casefold())
        paths.append(place / f"{name}{_EXTENSION}")
    return paths
