"""Results, as text, CSV or JSON on standard output, and in files."""

from __future__ import annotations

import json
import math
import shlex
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd

from mlpselect._cli.messages import say
from mlpselect._errors import InputError, require
from mlpselect._files.atomic import WriteError, guarding, holds_work, is_stream, write_atomically
from mlpselect._files.campaign_record import (
    path_beside,
)
from mlpselect._files.cells import marked, marked_name
from mlpselect._files.workbook import write_workbook

_NOT_WRITTEN = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".feather", ".arff", ".mat", ".npy", ".npz"),
    *(".h5", ".pkl", ".xml", ".html", ".pdf", ".docx", ".gz", ".bz2", ".xz", ".zip"),
)


def show(form: str, values: Any, frame: pd.DataFrame, text: str) -> None:
    """Prints a result as --format asks: its `values` as JSON, its `frame`, or its `text`."""
    if form == "table":
        click.echo(text)
    else:
        click.echo(json_text(values) if form == "json" else csv_text(frame), nl=False)


def command_line() -> str:
    return shlex.join(["mlpselect", *sys.argv[1:]])


def json_text(values: Any) -> str:
    return json.dumps(values, indent=2, allow_nan=False) + "\n"


def csv_text(frame: pd.DataFrame, separator: str = ",") -> str:
    """The frame as CSV, with an apostrophe before text that would be run or misread."""
    safe = frame.rename(columns=lambda name: marked_name(str(name)))
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "fiub":
            safe.isetitem(j, marked(frame.iloc[:, j]))
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def write_frame(frame: pd.DataFrame, path: str, record: str | None = None) -> None:
    """Writes the format that the name promises, with a campaign's `record` in it or beside it."""
    if (ending := Path(path).suffix.lower()) == ".xlsx":
        write_workbook(path, frame, record)
    elif ending == ".json":
        write_atomically(path, json_text(plain_records(frame)))
    else:
        write_atomically(path, csv_text(frame, "\t" if ending in (".tsv", ".tab") else ","))
        if record is not None and not is_stream(Path(path).expanduser()):
            write_atomically(path_beside(path), record)
            path += f" and {path_beside(path)}"
    say(f"Wrote {path}")


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows that JSON can hold: a figure that is not finite becomes None."""
    return [
        {
            str(name): None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        for row in frame.to_dict("records")
    ]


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
    """Refuses a path that cannot be written, is also read, or may hold results.

    It is called before any work is done, and the path stays guarded until the command ends.
    """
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


def check_table_writable(path: str | None, *reading: str | None) -> None:
    """As `check_writable` for --output, and refuses a format that `write_frame` lacks."""
    check_writable("--output", path, *reading)
    if (ending := Path(path or "").suffix.lower()) in _NOT_WRITTEN:
        raise InputError(f"--output cannot write {ending} files. End the name in .xlsx or .csv.")
    if ending == ".xlsx":
        require("openpyxl", "excel")
