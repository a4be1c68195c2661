"""mlpselect score"""

from __future__ import annotations

import shlex
import sys
from typing import Any

import click

from mlpselect import _checks as checks
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import (
    check_writable,
    csv_text,
    json_text,
    plain_records,
    say,
    say_notes,
    say_warnings,
)
from mlpselect._errors import require
from mlpselect._report.figures import figures_text
from mlpselect._text import paragraph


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
@click.option("--report", metavar="HTML", help="Write a report to this file.")
@shared.format_flag
@shared.layout_flags
def command(
    model: str, file: str, form: str, level: float, report: str | None, **flags: Any
) -> None:
    """Score a saved model on new rows whose outputs are known.

    For each output: RMSE, bias, SEP, slope, R², RPD and the share of rows inside their intervals.
    A warning says if there is a bias or a slope, or if the error has grown.
    """
    from mlpselect._cli._scoring import score_file
    from mlpselect._fitted.figures import tests_in_words
    from mlpselect._fitted.model import load

    checks.probability("--level", level)
    check_writable("--report", report, model, file, flags["join"])
    if report:
        require("matplotlib", "plot")
    result = score_file(loaded := load(model), file, level, flags)
    say_notes(result.notes)
    if form == "json":
        figures = plain_records(result.figures)
        click.echo(json_text({"figures": figures, "level": level, "warnings": result.warnings}))
    elif form == "csv":
        click.echo(csv_text(result.figures), nl=False)
    else:
        click.echo(figures_text(result.figures, level))
        click.echo(paragraph(tests_in_words(result.figures)))
    say_warnings(result.warnings)
    if report:
        from mlpselect._report.page import write_validation
        from mlpselect._result.samples import Validation

        samples = Validation.of(loaded, result.X, result.Y, level, result.names)
        typed = shlex.join(["mlpselect", *sys.argv[1:]])
        write_validation(report, loaded, result.figures, samples, result.notes, typed)
        say(f"Wrote {report}")
