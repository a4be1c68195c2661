"""mlpselect assess"""

from __future__ import annotations

from typing import Any

import click

import mlpselect
from mlpselect._cli import _flags as shared
from mlpselect._cli._flags import cluster, scheduler_flag
from mlpselect._cli._output import csv_text, json_text, say_notes, say_warnings


@click.command("assess", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@shared.candidate_flags
@shared.train_flags
@shared.column_flags
@click.option("--outer-folds", default="5", help="A number, 'loo' or 'venetian:5'. [5]")
@shared.level_flag
@shared.format_flag
@shared.option_flags()
@scheduler_flag
@shared.layout_flags
def command(file: str, form: str, outer_folds: str, level: float, **flags: Any) -> None:
    """Measure the error to publish, by nested cross-validation.

    The whole of `mlpselect select` (or `train`), with the same flags, is run once for each outer
    fold without that fold's rows, and its model is scored on them.
    """
    from mlpselect._cli._task import read_task
    from mlpselect._report.assessment import assessment_text

    task = read_task(file, flags)
    say_notes(task.notes)
    outer = shared.number_or_word(outer_folds)
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"outer_folds": outer, "level": level, "executor": executor}
        keywords |= {"train": task.train}
        assessment = mlpselect.assess(task.X, task.Y, task.candidates, **keywords)
    if form == "json":
        click.echo(json_text(assessment.to_dict()))
    elif form == "csv":
        click.echo(csv_text(assessment.to_frame()), nl=False)
    else:
        click.echo(assessment_text(assessment, with_warnings=False))
    say_warnings(assessment.warnings)
