"""Writes a file so that it is either whole or as it was before, and never over somebody's work."""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlpselect._errors import InputError

# Nobody types results into these. A model file is known by its start, whatever its name.
_NO_TABLES = (".model", ".html", ".htm", ".c", ".h", ".onnx", ".png", ".svg", ".pdf")
_MODEL = b"mlpselect model "
_guarded: list[Path] = []


class WriteError(InputError):
    """The command line tells it from bad input, by its exit status."""


def write_atomically(
    path: str | os.PathLike[str], content: bytes | str, *, durable: bool = True
) -> None:
    """Writes the whole file, with text as UTF-8, or raises WriteError and leaves nothing behind.

    `durable` waits for the disk, so that the file also outlasts a power cut.
    """
    data = content.encode() if isinstance(content, str) else content
    target = Path(path).expanduser()
    try:
        if target.resolve() in _guarded and holds_work(target):
            raise WriteError(f"did not write {os.fspath(path)}: it was changed in the meantime.")
        if is_stream(target):
            target.write_bytes(data)
        elif (target := target.resolve()) in _guarded and _may_be_table(target, data):
            _replace(target, data, durable)
            with suppress(OSError):  # without it, the file is merely never replaced
                _replace(_seal_of(target), _digest(data), durable)
        else:
            _replace(target, data, durable)
    except OSError as error:
        raise WriteError(f"cannot write {os.fspath(path)}: {error.strerror}.") from error


@contextmanager
def guarding(path: Path) -> Iterator[None]:
    """A context in which a table written there gets a checksum, and an edited one is kept."""
    _guarded.append(resolved := path.resolve())
    try:
        yield
    finally:
        _guarded.remove(resolved)


def holds_work(path: Path) -> bool:
    """Whether the file may be a table, and differs from what its seal says was written there.

    A table's contents cannot tell: a typed result looks like a predicted one.
    """
    path = path.resolve()
    if not (path.is_file() and _may_be_table(path, data := path.read_bytes())):
        return False
    with suppress(OSError):
        return _seal_of(path).read_bytes() != _digest(data)
    return True


def _may_be_table(path: Path, data: bytes) -> bool:
    return bool(data) and path.suffix.lower() not in _NO_TABLES and not data.startswith(_MODEL)


def _seal_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.mlpselect")


def _digest(data: bytes) -> bytes:
    return f"sha256 {hashlib.sha256(data).hexdigest()}\n".encode()


def is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def _replace(path: Path, data: bytes, durable: bool) -> None:
    # Not tempfile, whose files only their owner can read.
    draft = path.with_name(f".mlpselect-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
