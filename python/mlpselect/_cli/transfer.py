"""mlpselect transfer"""

from __future__ import annotations

from typing import Any

import click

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


@click.command("transfer", cls=shared.Command)
@click.argument("model")
@click.argument("file")
@click.option("--original", metavar="FILE", help="The same samples on the original instrument.")
@shared.list_flag(
    "--targets",
    metavar="COLUMNS",
    help="FILE's reference values, in the order of the model's outputs. [their own names, if any]",
)
@click.option("--save", "--output", required=True, metavar="MODEL", help="The file to write.")
@shared.format_flag
@shared.layout_flags
def command(model: str, file: str, save: str, form: str, **flags: Any) -> None:
    """Carry a saved model over to another instrument.

    FILE holds a few samples as the new instrument scans them. Their reference values correct the
    bias and slope. With --original the spectra are standardised, which does better.
    """
    from mlpselect._cli._transferring import figures_text, transfer_file
    from mlpselect._fitted.model import load

    check_writable("--save", save, model, file, flags["original"], flags["join"])
    result = transfer_file(load(model), file, flags)
    say_notes(result.notes)
    result.model.save(save)
    if form == "json":
        messages = {"notes": result.notes, "warnings": result.warnings}
        click.echo(json_text({"figures": plain_records(result.figures), **messages}))
    elif form == "csv":
        click.echo(csv_text(result.figures), nl=False)
    else:
        click.echo(figures_text(result))
    say_warnings(result.warnings)
    say(f"Wrote {save}")
