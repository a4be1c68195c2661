"""A batch's folder of models, with the index that says which table each is for."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlpselect._batch.keys import Key
from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.model import Model

_INDEX, _FORMAT = "mlpselect-batch.json", 1
_EXTENSION = ".model"
_TABLE_EXTENSION = re.compile(r"\.[A-Za-z]{3,4}$")


class Listed(NamedTuple):
    key: Key  # without `by`, the table's name
    model: Model | str | None  # or its path; None if the selection failed


def write_index(folder: Path, by: Sequence[str], files: Sequence[tuple[Key, str | None]]) -> None:
    models = [{"key": key, "file": path and Path(path).name} for key, path in files]
    write_atomically(folder / _INDEX, json.dumps({"format": _FORMAT, "by": by, "models": models}))


def read_index(folder: str | os.PathLike[str]) -> tuple[list[str], list[Listed]]:
    """The `by` columns, and the models."""
    place = Path(folder).expanduser()
    try:
        index = json.loads((place / _INDEX).read_bytes())
        if index["format"] != _FORMAT:
            raise ValueError
        by = [str(name) for name in index["by"]]
        listed = [
            Listed(tuple(each["key"]), each["file"] and str(place / Path(each["file"]).name))
            for each in index["models"]
        ]
        if {len(key) for key, _ in set(listed)} != {len(by) or 1}:
            raise ValueError
    except OSError as error:
        raise InputError(
            f"{os.fspath(folder)!r} is not the folder of a finished batch ({_INDEX}: "
            f"{error.strerror}). Run the batch to its end, with save= (--save)."
        ) from None
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{str(place / _INDEX)!r} is damaged, or from a later release. Run the batch again."
        ) from None
    return by, listed


def model_paths(
    folder: str | os.PathLike[str], names: Sequence[tuple[str, str, bool]]
) -> list[Path]:
    """A file of its own for each (table, targets, whether the table is named by a key).

    Makes the folder, or refuses it.
    """
    try:
        (place := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=place):
            pass
        # If this batch is stopped, an earlier one's index must not lead to the files it replaced.
        (place / _INDEX).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"the folder for models, {os.fspath(folder)!r}, cannot be written: {error.strerror}."
        ) from None
    several_sets = len({targets for _, targets, _ in names}) > 1
    paths, taken = [], set()
    for table, targets, is_key in names:
        stem = table if is_key else _TABLE_EXTENSION.sub("", Path(table).name)
        stem += f"-{targets}" * several_sets
        stem = re.sub(r"[^\w.-]+", "_", stem).strip(".").encode()[:200].decode(errors="ignore")
        name, copies = stem or "model", 1
        while name.casefold() in taken:  # some file systems ignore case
            name = f"{stem}-{(copies := copies + 1)}"
        taken.add(name.casefold())
        paths.append(place / f"{name}{_EXTENSION}")
    return paths
