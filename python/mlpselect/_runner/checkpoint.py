"""A folder of finished work, a file for each piece. docs/file-format.md describes the format."""

from __future__ import annotations

import dataclasses
import hashlib
import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mlpselect import __version__
from mlpselect._core import instruction_set, native
from mlpselect._errors import InputError, RunWarning
from mlpselect._files.atomic import write_atomically
from mlpselect._storage.container import Container

FORMAT = 2
_CONTAINER = Container("checkpoint", FORMAT)
_PACKAGE = Path(__file__).parents[1]
_log = logging.getLogger("mlpselect.checkpoint")


class Checkpoint:
    """The pieces of one build. Those of other builds and formats are never read or touched."""

    def __init__(self, folder: str, build: str) -> None:
        self._name = folder
        self.shelf = Path(folder).expanduser().absolute() / f"v{FORMAT}-{build}"
        self._complaints: set[str] = set()
        try:
            self.shelf.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.shelf):
                pass
        except OSError as error:
            raise InputError(
                f"the checkpoint {folder!r} cannot be written: {error.strerror}. "
                "Give a folder that you can write to."
            ) from None
        self._reason_for_none = self._look_around() if _log.isEnabledFor(logging.INFO) else ""

    def load(self, key: str) -> Any:
        """What `store` was given, with lists for tuples. None if the piece is absent or damaged."""
        try:
            with (self.shelf / f"{key}.piece").open("rb") as file:
                version, piece = _CONTAINER.unpack(file)
            if (version, piece["key"]) != (FORMAT, key):
                raise ValueError("the file is another piece")
            return piece["value"]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError, KeyError):
            self._complain("holds a damaged piece. That part of the work is done again.")
            return None

    def store(self, key: str, value: Any, *, durable: bool = False) -> bool:
        """Whether it was kept. A failure is a warning, since the result is not lost.

        Unless `durable`, a power cut can tear the last few pieces, which the checksum then shows.
        """
        content = _CONTAINER.pack({"key": key, "value": value})
        try:
            write_atomically(self.shelf / f"{key}.piece", content, durable=durable)
        except InputError as error:
            reason = getattr(error.__cause__, "strerror", error)
            self._complain(f"cannot be written: {reason}. The run goes on, but may not be kept.")
            return False
        return True

    def discard(self, subfolder: str) -> None:
        shutil.rmtree(self.shelf / subfolder, ignore_errors=True)

    def report(self, reused: int, total: int, what: str) -> None:
        """Logs what was reused, or why nothing was."""
        outcome = f"reused {reused:,} of {total:,} {what}" if reused else self._reason_for_none
        counts = {"folder": self._name, "what": what, "reused": reused, "total": total}
        _log.info("Checkpoint %r: %s.", self._name, outcome, extra=counts)

    def _look_around(self) -> str:
        shelves = {each for each in self.shelf.parent.glob("v*-*") if any(each.glob("*.piece"))}
        if self.shelf in shelves:
            return "what it holds is for other data or options, and is left as it is"
        if shelves:
            return (
                f"what it holds is from another build ({min(shelves).name}; this is "
                f"{self.shelf.name}), whose numbers may differ, and is left as it is"
            )
        return "nothing to reuse yet"

    def _complain(self, trouble: str) -> None:
        if trouble not in self._complaints:
            self._complaints.add(trouble)
            warnings.warn(f"The checkpoint {self._name!r} {trouble}", RunWarning, stacklevel=2)


class Digests:
    """Equal values get equal digests. An array that many values share is read only once."""

    def __init__(self) -> None:
        # The array is kept, so that no other can take its id.
        self._arrays: dict[int, tuple[Any, str]] = {}

    def of(self, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return hashlib.sha256(repr(self._outline(value)).encode()).hexdigest()
        if id(value) not in self._arrays:
            digest = hashlib.sha256(repr((value.dtype.str, value.shape)).encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            self._arrays[id(value)] = value, digest.hexdigest()
        return self._arrays[id(value)][1]

    def _outline(self, value: Any) -> Any:
        """Every class and field is named, so adding or renaming one changes the digest."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float | range):
            return value
        if isinstance(value, np.ndarray):
            return {"array": self.of(value)}
        if isinstance(value, tuple | list):
            return [self._outline(item) for item in value]
        if isinstance(value, dict):
            return {name: self._outline(each) for name, each in value.items()}
        fields = dataclasses.fields(value)
        return type(value).__name__, {f.name: self._outline(getattr(value, f.name)) for f in fields}


@cache
def core_build() -> str:
    """A name that changes with anything that could change a job's result."""
    binary = Path(vars(native())["__file__"])
    return f"{instruction_set()}-{_digest_of_files([binary])}"


@cache
def package_build() -> str:
    """A name that changes with anything that could change a selection."""
    return f"{__version__}-{core_build()}-{_digest_of_files(_PACKAGE.rglob('*.py'))}"


def _digest_of_files(paths: Iterable[Path]) -> str:
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in paths)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]
