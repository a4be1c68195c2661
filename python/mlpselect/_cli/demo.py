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
    """Predict fat and protein from the Tecator meat spectra, with train and then with select.

    JSON and CSV hold the selection alone.
    """
    meat = mlpselect.datasets.tecator()
    X, Y = meat.filter(regex=r"^a\d+$"), meat[["fat", "protein"]]
    own, test = slice(_TRAINING_ROWS), slice(_TRAINING_ROWS, None)
    flags["test"] = X[test], Y[test]
    if form == "table":
        click.echo("Near-infrared spectra of meat, from a Tecator Infratec Food and Feed Analyzer")
        click.echo("\n== train: what predicts best? ==\n")
        print_selection(mlpselect.train(X[own], Y[own], **flags), form)
        click.echo("\n== select: how many hidden units, on 13 principal components? ==\n")
    print_selection(mlpselect.select(X[own], Y[own], range(8), components=13, **flags), form)
