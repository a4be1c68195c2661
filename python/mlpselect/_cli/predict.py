"""mlpselect predict"""

from __future__ import annotations

from typing import Any

import click

from mlpselect import _checks as checks
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import check_writable, csv_text, say, say_notes, say_warnings
from mlpselect._files.atomic import write_atomically
from mlpselect._files.workbook_writer import names_workbook, write_workbook


@click.command("predict", cls=shared.Command)
@click.argument("model")
@click.argument("file")
@click.option(
    "--output", metavar="FILE", help="Write to this .csv or .xlsx file. [standard output]"
)
@shared.level_flag
@click.option("--drop-missing", is_flag=True, help="Leave out, and count, rows that lack an input.")
@shared.layout_flags
def command(
    model: str, file: str, output: str | None, level: float, drop_missing: bool, **layout: Any
) -> None:
    """Predict the rows of a table, with intervals.

    Inputs are found by name, and the other columns are copied through. A row whose distance is
    above 1 lies outside the training data, and is marked. A model from train also predicts rows
    that lack some inputs.
    """
    from mlpselect._cli._prediction import predict_file
    from mlpselect._model.model import load

    checks.probability("--level", level)
    check_writable("--output", output, model, file, layout["join"])
    as_workbook = names_workbook(output)
    result = predict_file(load(model), file, level, drop_missing, layout, as_workbook)
    say_notes(result.notes)
    if output is None:
        click.echo(csv_text(result.frame), nl=False)
    else:
        if as_workbook:
            write_workbook(output, result.frame)
        else:
            write_atomically(output, csv_text(result.frame))
        say(f"Wrote {output}")
    say_warnings(result.warnings)
