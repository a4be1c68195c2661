"""mlpselect score"""

from __future__ import annotations

from typing import Any

import click

from mlpselect import _checks as checks
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import csv_text, json_text, plain_records, say_notes, say_warnings
from mlpselect._report.figures import figures_text


@click.command("score", cls=shared.Command)
@click.argument("model")
@click.argument("file")
@shared.list_flag(
    "--targets",
    metavar="COLUMNS",
    help="The observed values, in the order of the model's outputs. [the outputs' own names]",
)
@shared.level_flag
@click.option("--drop-missing", is_flag=True, help="Leave out, and count, rows that lack a value.")
@shared.format_flag
@shared.layout_flags
def command(model: str, file: str, form: str, level: float, **flags: Any) -> None:
    """Score a saved model on new rows whose outputs are known.

    For each output: RMSE, bias, SEP, slope, R², RPD and the share of rows inside their intervals.
    """
    from mlpselect._cli._scoring import score_file
    from mlpselect._model.model import load

    checks.probability("--level", level)
    result = score_file(load(model), file, level, flags)
    say_notes(result.notes)
    if form == "json":
        figures = plain_records(result.figures)
        click.echo(json_text({"figures": figures, "level": level, "warnings": result.warnings}))
    elif form == "csv":
        click.echo(csv_text(result.figures), nl=False)
    else:
        click.echo(figures_text(result.figures, level))
    say_warnings(result.warnings)
