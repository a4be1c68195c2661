"""What the commands select and train share: from a file to a printed and saved result."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import mlpselect
from mlpselect._cli._flags import cluster
from mlpselect._cli._output import check_writable, print_selection, say_notes, write_each
from mlpselect._errors import require


def run_and_show(file: str, flags: Mapping[str, Any]) -> None:
    from mlpselect._cli._task import read_task

    save, report = flags["save"], flags["report"]
    check_writable("--save", save, file, flags["test"], flags["join"], report)
    check_writable("--report", report, file, flags["test"], flags["join"])
    if report:
        require("matplotlib", "plot")
    task = read_task(file, flags)
    say_notes(task.notes)
    with cluster(flags["scheduler"]) as executor:
        keywords = task.keywords | {"test": task.test, "executor": executor}
        if task.train:
            selection = mlpselect.train(task.X, task.Y, **keywords)
        else:
            selection = mlpselect.select(task.X, task.Y, task.candidates, **keywords)
    try:
        print_selection(selection, flags["form"], with_relevance=flags["relevance"])
    finally:
        write_report = partial(_write_report, selection, task.notes)
        write_each({save: selection.model.save, report: write_report})


def _write_report(selection: mlpselect.Selection, notes: list[str], path: str) -> None:
    from mlpselect._report.page import write_report

    write_report(selection, path, shlex.join(["mlpselect", *sys.argv[1:]]), notes)
