"""mlpselect predict"""

from __future__ import annotations

from typing import Any

import click

from mlpselect import _checks as checks
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import (
    check_writable,
    csv_text,
    keeps_types,
    say_notes,
    say_warnings,
    write_frame,
)


@click.command("predict", cls=shared.Command)
@click.argument("model")
@click.argument("file")
@click.option(
    "--output", metavar="FILE", help="Write to this .csv, .tsv, .json or .xlsx. [standard output]"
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
    from mlpselect._fitted.model import load

    checks.probability("--level", level)
    check_writable("--output", output, model, file, layout["join"])
    typed = keeps_types(output)
    result = predict_file(load(model), file, level, drop_missing, layout, typed)
    say_notes(result.notes)
    if output is None:
        click.echo(csv_text(result.frame), nl=False)
    else:
        write_frame(result.frame, output)
    say_warnings(result.warnings)
