"""mlpselect predict"""

from __future__ import annotations

from typing import Any

import click

from mlpselect import _checks as checks
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import check_writable, csv_text, say, say_notes, say_warnings
from mlpselect._files.atomic import write_atomically


@click.command("predict", cls=shared.Command)
@click.argument("model")
@click.argument("file")
@click.option("--output", metavar="CSV", help="Write to this file. [standard output]")
@shared.level_flag
@click.option("--drop-missing", is_flag=True, help="Leave out, and count, rows that lack an input.")
@shared.layout_flags
def command(
    model: str, file: str, output: str | None, level: float, drop_missing: bool, **layout: Any
) -> None:
    """Predict the rows of a table, with intervals.

    Inputs are found by name, and the other columns are copied through. A row whose distance is
    above 1 lies outside the training data, and is marked.
    """
    from mlpselect._cli._prediction import predict_file
    from mlpselect._model.model import load

    checks.probability("--level", level)
    check_writable("--output", output, model, file)
    result = predict_file(load(model), file, level, drop_missing, layout)
    say_notes(result.notes)
    if output is None:
        click.echo(csv_text(result.frame), nl=False)
    else:
        write_atomically(output, csv_text(result.frame))
        say(f"Wrote {output}")
    say_warnings(result.warnings)
