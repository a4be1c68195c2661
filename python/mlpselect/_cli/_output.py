"""Results go to standard output; notes, warnings and errors to standard error."""

from __future__ import annotations

import io
import json
import logging
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from mlpselect._errors import InputError, RunWarning, TrainingRowsWarning
from mlpselect._files.atomic import WriteError, guarding, holds_work, is_stream, write_atomically
from mlpselect._files.workbook_writer import names_workbook, write_workbook
from mlpselect._report.figures import figures_text
from mlpselect._table.cells import Caution
from mlpselect._text import aligned, notice_text, paragraph, printable, significant

if TYPE_CHECKING:
    import pandas

    from mlpselect import Selection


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


_MOST_DETAILS = 30
_DETAIL_TITLES = {
    "figures": "Figures of the model",
    "against_pls": "RMSECV against tuned PLS, with PLS's pretreatment and factors",
    "relevance": "Relevance of the inputs, in deviations of the outputs",
    "suspect_rows": "Suspect rows, counted from 1",
}


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def say_notes(messages: Iterable[str]) -> None:
    for message in messages:
        lead = "Warning: " if isinstance(message, Caution) else "Note: "
        click.echo(paragraph(message, lead), err=True)


def say_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(notice_text(message), err=True)


def json_text(values: Any) -> str:
    return json.dumps(values, indent=2, allow_nan=False)


def csv_text(frame: pandas.DataFrame, separator: str = ",") -> str:
    """Text that a spreadsheet would run, or that we would misread, gets a leading apostrophe."""
    from mlpselect._files.cells import marked, marked_name

    safe = frame.rename(columns=lambda name: marked_name(str(name)))
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "fiub":
            safe.isetitem(j, marked(frame.iloc[:, j]))
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def keeps_types(path: str | None) -> bool:
    """Whether `write_frame` tells numbers from text there. Refuses a name that it cannot honour."""
    return names_workbook(path) or Path(path or "").suffix.lower() == ".json"


def write_frame(frame: pandas.DataFrame, path: str, record: str | None = None) -> None:
    """In the format that the name promises, with a campaign's `record` if it can be read back."""
    from mlpselect._files.campaign_record import path_beside

    ending = Path(path).suffix.lower()
    if names_workbook(path):
        write_workbook(path, frame, record)
    elif ending == ".json":
        write_atomically(path, json_text(plain_records(frame)) + "\n")
    else:
        write_atomically(path, csv_text(frame, "\t" if ending in (".tsv", ".tab") else ","))
        if record is not None and not is_stream(Path(path).expanduser()):
            write_atomically(path_beside(path), record)
            path += f" and {path_beside(path)}"
    say(f"Wrote {path}")


def print_selection(selection: Selection, form: str, *, with_relevance: bool = False) -> None:
    from mlpselect._report.summary import answer_text, comparison_text, selection_text
    from mlpselect._result.spectra import is_calibration

    leads_with_answer = form == "table" and selection.baseline is not None
    if leads_with_answer:
        click.echo(answer_text(selection) + "\n")
        say_warnings(selection.warnings)
    if form == "csv":
        click.echo(csv_text(selection.to_frame()), nl=False)
    else:
        details = {"figures": selection.figures()}
        if is_calibration(selection):
            details["against_pls"] = selection.against_pls()
            if form == "json":
                details |= {"pls_curve": selection.pls_curve(), "bands": selection.bands()}
        if with_relevance:
            details["relevance"] = selection.relevance()
        has_outliers = any(notice.code == "slips_discounted" for notice in selection.warnings)
        if selection.model.network.noise == "student" or has_outliers:
            suspects = selection.suspect_rows()
            details["suspect_rows"] = suspects.assign(row=suspects["row"] + 1)
        if form == "json":
            plain = {name: plain_records(frame) for name, frame in details.items()}
            click.echo(json_text(selection.to_dict() | plain))
        else:
            if leads_with_answer:
                click.echo("\n" * bool(selection.warnings) + comparison_text(selection))
            else:
                click.echo(selection_text(selection, with_warnings=False))
            for name, frame in details.items():
                click.echo(f"\n{_DETAIL_TITLES[name]}\n{_detail_text(name, frame)}")
    if not leads_with_answer:
        say_warnings(selection.warnings)


def plain_records(frame: pandas.DataFrame) -> list[dict[str, Any]]:
    """Rows that JSON can hold: a figure that is not finite becomes None."""
    return [
        {
            str(name): None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        for row in frame.to_dict("records")
    ]


def _detail_text(name: str, frame: pandas.DataFrame) -> str:
    if name == "figures":
        return figures_text(frame)
    rows = [
        [significant(cell) if isinstance(cell, float) else str(cell) for cell in row]
        for row in frame.head(_MOST_DETAILS).itertuples(index=False)
    ]
    text = aligned(list(frame.columns), rows, left=("input", "output")) if rows else "none"
    if rest := len(frame) - len(rows):
        text += f"\nand {rest} more, which --format json lists"
    return text


def write_each(writers: Mapping[str | None, Callable[[str], object]]) -> None:
    """Calls the writer of each path that was given. One failure does not stop the others."""
    failures = []
    for path, write in writers.items():
        try:
            if path is not None:
                write(path)
                say(f"Wrote {path}")
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise WriteError(" ".join(failures))


def check_writable(flag: str, path: str | None, *reading: str | None) -> None:
    """Refuses, before any work is done, a path that cannot be written, is also read, or may hold
    results. It stays guarded until the command ends."""
    if path is None:
        return
    target = Path(path).expanduser()
    if any(other and Path(other).expanduser().resolve() == target.resolve() for other in reading):
        raise InputError(f"{flag} {path!r} would overwrite a file that this command also uses.")
    if target.is_dir():
        raise InputError(f"{flag} {path!r} is a folder. Give a file name.")
    if is_stream(target):
        return
    try:
        with tempfile.TemporaryFile(dir=target.parent):
            is_taken = holds_work(target)
    except OSError as error:
        raise InputError(f"{flag} {path!r} cannot be written: {error.strerror}.") from None
    if is_taken:
        raise InputError(
            f"{flag} {path!r} would overwrite a file that may hold results: it was changed since "
            f"mlpselect wrote it, or came from elsewhere. Give {flag} another name, or move or "
            "delete the file."
        )
    click.get_current_context().with_resource(guarding(target))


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


@contextmanager
def run_messages() -> Iterator[None]:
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
