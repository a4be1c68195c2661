"""mlpselect demo"""

from __future__ import annotations

from typing import Any

import click

import mlpselect
from mlpselect._cli import _flags as shared
from mlpselect._cli._output import print_selection
from mlpselect._spec.options import RUNNING

_TRAINING_ROWS = 172


@click.command("demo")
@shared.format_flag
@shared.option_flags([RUNNING])
def command(form: str, **flags: Any) -> None:
    """Rank networks for fat and protein on the Tecator meat spectra."""
    meat = mlpselect.datasets.tecator()
    X, Y = meat.filter(regex=r"^a\d+$"), meat[["fat", "protein"]]
    train, test = slice(_TRAINING_ROWS), slice(_TRAINING_ROWS, None)
    selection = mlpselect.select(
        X[train], Y[train], range(8), test=(X[test], Y[test]), components=13, **flags
    )
    if form == "table":
        click.echo(
            "Near-infrared spectra of meat, from a Tecator Infratec Food and Feed Analyzer\n"
        )
    print_selection(selection, form)
