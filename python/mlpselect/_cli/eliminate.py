"""mlpselect eliminate"""

from __future__ import annotations

from typing import Any

import click

import mlpselect
from mlpselect._cli import _flags as shared
from mlpselect._cli._flags import cluster, scheduler_flag
from mlpselect._cli._output import check_writable, print_selection, say_notes, write_each
from mlpselect._errors import InputError


@click.command("eliminate", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@click.option(
    "--hidden", required=True, metavar="SIZE", help="The network, such as 4 or 6x3; 0 is linear."
)
@shared.limits_flag
@shared.column_flags
@shared.test_flags
@click.option("--save", metavar="MODEL", help="Write the model of the inputs kept to this file.")
@shared.format_flag
@shared.option_flags(without=["preprocess", "refit", "confirm"])
@scheduler_flag
@shared.layout_flags
def command(file: str, form: str, save: str | None, **flags: Any) -> None:
    """Find the fewest inputs that one network needs.

    Inputs are removed step by step, those that the network would miss least first. Every fold
    repeats the elimination on its own rows, so the scores hold for new rows.
    """
    from mlpselect._cli._task import read_task

    check_writable("--save", save, file, flags["test"])
    task = read_task(file, flags)
    if task.candidates is None or len(task.candidates) != 1:
        raise InputError(
            "eliminate works on one network: give one size and one value of each flag. "
            "`mlpselect select` compares several."
        )
    say_notes(task.notes)
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"test": task.test, "executor": executor}
        selection = mlpselect.eliminate_inputs(task.X, task.Y, task.candidates[0], **keywords)
    try:
        print_selection(selection, form)
    finally:
        write_each({save: selection.model.save})
