"""Results go to standard output; notes, warnings and errors to standard error."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mlpselect._errors import InputError
from mlpselect._files.atomic import WriteError, guarding, holds_work, is_stream, write_atomically
from mlpselect._files.workbook_writer import names_workbook, write_workbook
from mlpselect._report.figures import figures_text
from mlpselect._report.numbers import significant
from mlpselect._report.text import aligned, notice_text, paragraph, printable
from mlpselect._table.caution import Caution

if TYPE_CHECKING:
    import pandas

    from mlpselect import Selection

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
    from mlpselect._report.terminal import answer_text, comparison_text, selection_text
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
