"""Notes, warnings and errors, which go to standard error; and the streams themselves."""

from __future__ import annotations

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

import click

from mlpselect._errors import RunWarning, TrainingRowsWarning, for_reader
from mlpselect._findings import Notice
from mlpselect._text import notice_text, printable


def say(message: str) -> None:
    click.echo(printable(for_reader(message)), err=True)


def say_notes(messages: Iterable[str]) -> None:
    """Prints plain text as notes, and a `Notice` as what its code makes it."""
    for message in messages:
        lead = None if isinstance(message, Notice) else "Note"
        click.echo(notice_text(message, lead), err=True)


def say_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(notice_text(message), err=True)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Makes a failed write of results an error, and one of messages harmless.

    A terminal, and a stream that a caller has put in place, are left as they are.
    """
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


class _Forgiving(io.FileIO):
    """A file whose failed writes are ignored."""

    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


def _is_redirected(stream: TextIO | None, original: TextIO | None) -> bool:
    return stream is not None and stream is original and not stream.isatty()


@contextmanager
def run_messages() -> Iterator[None]:
    """Prints the warnings of a run as messages, and at its end what a checkpoint gave."""
    log, reuse, show_other = (
        logging.getLogger("mlpselect.checkpoint"),
        _Reuse(),
        warnings.showwarning,
    )
    level = log.level

    def show(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if issubclass(category, RunWarning):
            say_warnings([str(message)])
        elif issubclass(category, TrainingRowsWarning):
            say_notes([str(message)])
        else:
            show_other(message, category, *rest, **more)

    log.setLevel(logging.INFO)
    log.addHandler(reuse)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", RunWarning)
            warnings.showwarning = show
            yield
    finally:
        log.removeHandler(reuse)
        log.setLevel(level)
        say_notes(reuse.summary())


class _Reuse(logging.Handler):
    """Adds up the checkpoint's reports, of which there is one for each step of the work."""

    def __init__(self) -> None:
        super().__init__()
        self._totals: dict[str, dict[str, Any]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        report = vars(record)
        first = {**report, "reused": 0, "total": 0, "text": record.getMessage()}
        total = self._totals.setdefault(report["what"], first)
        total["reused"] += report["reused"]
        total["total"] += report["total"]

    def summary(self) -> list[str]:
        if not self._totals:
            return []
        last = list(self._totals.values())[-1]  # a batch reports after its tables
        text = "Checkpoint {folder!r}: reused {reused:,} of {total:,} {what}.".format_map(last)
        return [text if last["reused"] else last["text"]]
