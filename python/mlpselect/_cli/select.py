"""mlpselect select"""

from __future__ import annotations

import shlex
import sys
from functools import partial
from typing import Any

import click

import mlpselect
from mlpselect._cli import _flags as shared
from mlpselect._cli._cluster import cluster, scheduler_flag
from mlpselect._cli._output import check_writable, print_selection, say_notes, write_each
from mlpselect._extras import require


@click.command("select", cls=shared.Command)
@click.argument("file")
@shared.targets_flag
@shared.candidate_flags
@shared.column_flags
@shared.test_flags
@click.option("--save", metavar="MODEL", help="Write the model to this file.")
@click.option("--report", metavar="HTML", help="Write a report to this file.")
@click.option("--relevance", is_flag=True, help="Also rank the inputs by their effect.")
@shared.format_flag
@shared.option_flags()
@scheduler_flag
@shared.layout_flags
def command(file: str, form: str, save: str | None, report: str | None, **flags: Any) -> None:
    """Compare models on a table, and say which to use.

    By default all other columns are inputs. Another measured output among them is a leak: leave it
    out with --exclude, or name the inputs with --inputs.

    To compare values of --prior, --activation, --components, --reduction, --transform or --noise,
    list them with commas. To compare --inputs or --preprocess, repeat the flag.
    """
    from mlpselect._cli._task import read_task

    check_writable("--save", save, file, flags["test"], report)
    check_writable("--report", report, file, flags["test"])
    if report:
        require("matplotlib", "plot")
    task = read_task(file, flags)
    say_notes(task.notes)
    with cluster(flags["scheduler"]) as executor:
        selection = mlpselect.select(
            task.X, task.Y, task.candidates, test=task.test, executor=executor, **task.keywords
        )
    try:
        print_selection(selection, form, with_relevance=flags["relevance"])
    finally:
        write_report = partial(_write_report, selection, task.notes)
        write_each({save: selection.model.save, report: write_report})


def _write_report(selection: mlpselect.Selection, notes: list[str], path: str) -> None:
    from mlpselect._report.page import write_report

    write_report(selection, path, shlex.join(["mlpselect", *sys.argv[1:]]), notes)
