"""mlpselect export"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from mlpselect._cli import _flags as shared
from mlpselect._cli._output import check_writable, say, say_notes, say_warnings, write_each
from mlpselect._errors import InputError, SelectionWarning

if TYPE_CHECKING:
    import pandas

    from mlpselect._fitted.model import Model


@click.command("export", cls=shared.Command)
@click.argument("model")
@click.option(
    "--to",
    type=click.Choice(["html", "xlsx", "c", "onnx"], case_sensitive=False),
    help="The form. [from the ending of --output]",
)
@click.option("--output", required=True, metavar="FILE", help="The file to write.")
@click.option("--prefix", metavar="NAME", help="What the C functions' names start with. [model]")
@click.option("--intervals", is_flag=True, help="Give C and ONNX the intervals too.")
@click.option("--level", type=float, help="The probability that an interval holds. [0.95]")
@click.option("--exact", is_flag=True, help="Export the model itself, even with training rows.")
@click.option("--compact", is_flag=True, help="Export a small network that imitates the model.")
@click.option("--loss", type=float, help="The share by which its RMSE may rise. [0.02]")
@click.option("--max-weights", type=int, metavar="N", help="The most weights it may have. [1000]")
@click.option("--rows", metavar="FILE", help="Inputs to imitate on. [made-up ones]")
@click.option("--save", metavar="FILE", help="Save the compact model too.")
@shared.layout_flags
def command(
    model: str,
    to: str | None,
    output: str,
    prefix: str | None,
    intervals: bool,
    level: float | None,
    exact: bool,
    compact: bool,
    loss: float | None,
    max_weights: int | None,
    rows: str | None,
    save: str | None,
    **layout: Any,
) -> None:
    """Write a saved model as a web page, a workbook, one C file or ONNX.

    Each gives the predictions and the outside distance, with all preprocessing included. The page
    has a slider for each input, and works offline. The workbook has plain formulas. The top of the
    C file lists the inputs and says how to try it.

    None holds a training row: a model that needs its rows is imitated, and the loss is stated.
    """
    from mlpselect._export import read_request
    from mlpselect._fitted.model import load

    of_compact = {"--loss": loss, "--max-weights": max_weights, "--rows": rows, "--save": save}
    for flag, value in of_compact.items():
        if value is not None and not compact:
            raise InputError(f"{flag} is for a compact model. Add --compact.")
    check_writable("--output", output, model, rows, layout["join"])
    check_writable("--save", save, model, output, rows, layout["join"])
    read_request(output, to, prefix, intervals, level)
    fitted = load(model)
    if compact:
        X = None if rows is None else _inputs_in(rows, layout, fitted)
        fitted = _compacted(fitted, X, loss=loss, max_weights=max_weights)
    write_each({save: fitted.save})
    with _told_by(say_notes):
        fitted.export(output, to, prefix=prefix, intervals=intervals, level=level, exact=exact)
    say(f"Wrote {output}")


def _inputs_in(path: str, layout: dict[str, Any], model: Model) -> pandas.DataFrame:
    from mlpselect._cli._rows import complete_rows, input_columns
    from mlpselect._files.tables import Wanted, as_frame, picking, read_files
    from mlpselect._fitted.categories import categorical_inputs

    table = as_frame(read_files(path, layout, Wanted(picking(categorical_inputs(model)))))
    notes = list(table.attrs["notes"])
    X = table[input_columns(model, table, path, notes)]
    complete = complete_rows(X, repr(path), True, notes)
    say_notes(notes)
    return X[complete].set_axis(model.input_names, axis=1)


def _compacted(model: Model, X: pandas.DataFrame | None, **given: Any) -> Model:
    with _told_by(say_warnings):
        small = model.compact(X, **{name: v for name, v in given.items() if v is not None})
        say(f"Imitated with {small.n_parameters:,} weights: {small.network}.")
    return small


@contextmanager
def _told_by(tell: Callable[[Iterable[str]], None]) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SelectionWarning)
        yield
    tell(line for each in caught for line in str(each.message).splitlines())
