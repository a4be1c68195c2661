"""A result that cannot be written is an error; a message that cannot be written is not."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


@contextmanager
def standard_streams() -> Iterator[None]:
    """A terminal, and a stream that a caller has put in place, are left as they are."""
    with _results() as out, _messages() as err, redirect_stdout(out), redirect_stderr(err):
        yield


@contextmanager
def _results() -> Iterator[TextIO]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a locale's own cannot hold every name
    if not _is_redirected(sys.stdout, sys.__stdout__):
        yield sys.stdout
        return
    # Python's unbuffered stream (PYTHONUNBUFFERED) ignores a write that was cut short.
    stream = open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    try:
        yield stream
    finally:
        with suppress(OSError):  # every write is flushed, so this one has been reported
            stream.close()


def _messages() -> Any:
    if sys.stderr is None:
        return open(os.devnull, "w", encoding="utf-8")
    if not _is_redirected(sys.stderr, sys.__stderr__):
        return nullcontext(sys.stderr)
    raw = _Forgiving(sys.stderr.fileno(), "w", closefd=False)
    return io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", write_through=True)


def _is_redirected(stream: TextIO | None, original: TextIO | None) -> bool:
    return stream is not None and stream is original and not stream.isatty()
